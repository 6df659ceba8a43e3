"""A made-up GPU fleet and its pods."""

from roadstead.testing import node, pod

NODE_TYPES = [(64, 512, 8, "a"), (48, 192, 4, "b"), (96, 384, 4, "c"), (24, 96, 2, "b"), (32, 128, 0, "")]
GPU_MILLI = [0, 150, 250, 300, 500, 500, 700, 1000, 1000, 1000, 2000, 4000]


def random_node(rng, name):
    cpu, memory_gib, gpus, model = rng.choice(NODE_TYPES)
    return node(name, cpu=cpu, memory=f"{memory_gib}Gi", gpus=gpus, labels={"model": model})


def random_pod(rng, name, **fields):
    milli = rng.choice(GPU_MILLI)
    if milli >= 1000:
        fields["gpus"] = milli // 1000
    elif milli:
        fields["annotations"] = {"gpu-fraction": str(milli / 1000)}
    if rng.random() < 0.2:
        fields["nodeSelector"] = {"model": rng.choice("abc")}
    size = milli or 500
    return pod(
        name, cpu=f"{size * rng.choice([0, 4, 8, 20])}m", memory=f"{size * rng.choice([16, 64])}Mi", **fields
    )
