"""What the chart and the Compose file ask to have run, in one form."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from tests.cluster.chart import of_kind, pod_templates, secret, selected


@dataclass
class Container:
    # Empty for the image's entry point.
    command: list
    arguments: list
    environment: dict
    user: tuple
    # The ports that it listens on, which a manifest gives by number.
    ports: list
    writable: list = field(default_factory=list)
    files: dict = field(default_factory=dict)
    # Each `host:port` by which others reach it, and the port at which that arrives.
    addresses: dict = field(default_factory=dict)


def from_chart(objects):
    containers = {name: _from_pod(objects, pod["spec"]) for name, pod in pod_templates(objects).items()}
    for service in of_kind(objects, "Service"):
        (name,) = selected(objects, service["spec"]["selector"])
        named = pod_templates(objects)[name]["spec"]["containers"][0]["ports"]
        host = "{name}.{namespace}.svc.cluster.local".format(**service["metadata"])
        for port in service["spec"]["ports"]:
            (target,) = (entry["containerPort"] for entry in named if entry["name"] == port["targetPort"])
            containers[name].addresses[f"{host}:{port['port']}"] = target
    return containers


def _from_pod(objects, pod):
    (spec,), security, environment = pod["containers"], pod["securityContext"], {}

    def expanded(text):
        return re.sub(r"\$\((\w+)\)", lambda found: environment[found[1]], text)

    for variable in spec["env"]:
        source = variable.get("valueFrom", {}).get("secretKeyRef")
        value = secret(objects, source["name"])[source["key"]] if source else expanded(variable["value"])
        environment[variable["name"]] = value
    container = Container(
        spec.get("command", []),
        [expanded(argument) for argument in spec["args"]],
        environment,
        (security["runAsUser"], security["runAsGroup"]),
        [port["containerPort"] for port in spec["ports"]],
    )
    secrets = {volume["name"]: volume.get("secret") for volume in pod.get("volumes", [])}
    for mount in spec.get("volumeMounts", []):
        if source := secrets.get(mount["name"]):
            data = secret(objects, source["secretName"])
            for item in source.get("items") or [{"key": key, "path": key} for key in data]:
                container.files[f"{mount['mountPath']}/{item['path']}"] = data[item["key"]]
        else:
            container.writable.append(mount["mountPath"])
    return container


def from_compose(config, image):
    containers = {}
    for name, service in config["services"].items():
        environment, arguments = service.get("environment", {}), service["command"]
        ports = [int(value) for variable, value in environment.items() if variable.endswith("_PORT")]
        ports = ports or [int(arguments[arguments.index("--port") + 1])]
        containers[name] = Container(
            service.get("entrypoint") or [],
            arguments,
            environment,
            tuple(map(int, service["user"].split(":"))) if "user" in service else image.user,
            ports,
            [*service.get("tmpfs", []), *(volume["target"] for volume in service.get("volumes", []))],
            {
                entry["target"]: Path(config["secrets"][entry["source"]]["file"]).read_text()
                for entry in service.get("secrets", [])
            },
            {f"{name}:{port}": port for port in ports},
        )
    return containers
