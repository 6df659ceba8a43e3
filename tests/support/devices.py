"""Manifests for dynamic resource allocation."""

DRIVER = "gpu.example.com"


def device_object(kind, name, **spec):
    metadata = {"name": name} | ({"namespace": "default"} if "Claim" in kind else {})
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}


def selecting(**attributes):
    expressions = (f"device.attributes['{DRIVER}'].{name} == '{value}'" for name, value in attributes.items())
    return [{"cel": {"expression": expression}} for expression in expressions]


def device_class(name="gpu", selectors=None, **spec):
    selectors = selectors or [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]
    return device_object("DeviceClass", name, selectors=selectors, **spec)


def device(name, model="big", **fields):
    return {"name": name, "attributes": {"model": {"string": model}}, **fields}


def resource_slice(node, devices, **spec):
    """`devices` may be a count."""
    devices = [device(f"gpu-{index}") for index in range(devices)] if isinstance(devices, int) else devices
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    return device_object(
        "ResourceSlice", node, driver=DRIVER, nodeName=node, pool=pool, devices=devices, **spec
    )


def asking(class_name="gpu", **request):
    return {"requests": [{"name": "main", "exactly": {"deviceClassName": class_name, **request}}]}


def claim_template(name="gpu", devices=None):
    return device_object("ResourceClaimTemplate", name, spec={"devices": devices or asking()})


def claiming(template="gpu"):
    """For a pod's spec."""
    return {"resourceClaims": [{"name": "main", "resourceClaimTemplateName": template}]}
