from roadstead.testing import manifest, node, pod
from tests.support.stepper import Stepper

GANG = {"pod-group.scheduling.sigs.k8s.io/name": "g", "pod-group.scheduling.sigs.k8s.io/min-available": "2"}


def using(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]


def test_the_hold_after_a_refused_bind_is_the_same_in_a_restored_engine():
    local = {"storageClassName": "local", "accessModes": ["ReadWriteOnce"]}
    size = {"storage": "1Gi"}
    stepper = Stepper(
        node("n"),
        manifest("StorageClass", "local", volumeBindingMode="WaitForFirstConsumer"),
        *(manifest("PersistentVolume", name, spec=local | {"capacity": size}) for name in ("v0", "v1")),
        *(
            manifest("PersistentVolumeClaim", name, spec=local | {"resources": {"requests": size}})
            for name in "cd"
        ),
        pod("first", labels=GANG, volumes=using("c")),
        pod("second", labels=GANG),
    )
    [bind] = [each for each in stepper.run() if each.get("volumes")]
    stepper.refuse(bind)
    restored = stepper.restored()
    for each in (stepper, restored):
        each.send(pod("other", volumes=using("d")))
    assert stepper.run() == restored.run() != []
