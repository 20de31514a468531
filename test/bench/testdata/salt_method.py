"""Renders clusters as a Salt master does: jinja2, PyYAML, and one gpg process for each value.

Usage: salt_method.py PILLAR GPG_HOME WORKERS CLUSTER...
Prints the seconds that this took, without the interpreter's start, and then each pillar as JSON.
"""
import json
import multiprocessing
import pathlib
import subprocess
import sys
import time

import jinja2
import yaml

root, home, workers, *clusters = sys.argv[1:]


def decrypt(value):
    if isinstance(value, dict):
        return {key: decrypt(inner) for key, inner in value.items()}
    if isinstance(value, str) and "BEGIN PGP MESSAGE" in value:
        command = ["gpg", "--homedir", home, "--batch", "--no-tty", "--decrypt"]
        return subprocess.run(command, input=value, text=True, capture_output=True, check=True).stdout
    return value


def read(name, cluster):
    text = pathlib.Path(root, name.replace(".", "/") + ".sls").read_text()
    secret = text.startswith("#!yaml|gpg")
    if not secret:
        text = jinja2.Environment().from_string(text).render(grains={"id": cluster, "env": "prod"})
    data = yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return decrypt(data) if secret else data


def merge(into, more):
    for key, value in more.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            merge(into[key], value)
        else:
            into[key] = value


def render(cluster):
    pillar = {}
    for name in read("top", cluster)["base"]["*"]:
        merge(pillar, read(name, cluster))
    return pillar


if __name__ == "__main__":
    with multiprocessing.Pool(int(workers)) as pool:
        start = time.perf_counter()
        pillars = pool.map(render, clusters, 1)
        print(time.perf_counter() - start)
    for pillar in pillars:
        print(json.dumps(pillar))
