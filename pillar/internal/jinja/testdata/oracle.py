"""Renders templates with jinja2, set up as Salt sets it up.

Reads {"files", "variables", "templates"} as JSON and writes one {"text"} or
{"error"} for each template. Salt's own filters are thin layers over Python's
library, and stand here as direct calls to it.
"""
import json
import re
import shlex
import sys
import warnings

import jinja2.sandbox
import yaml

warnings.simplefilter("ignore")


def flags(ignorecase=False, multiline=False):
    return (re.I if ignorecase else 0) | (re.M if multiline else 0)


def groups(find):
    return lambda text, pattern, **how: (m := find(pattern, text, flags(**how))) and m.groups()


def tojson(value, **options):
    return re.sub("[<>&']", lambda m: "\\u%04x" % ord(m[0]), json.dumps(value, **options))


FILTERS = {
    "min": min,
    "max": max,
    "zip": zip,
    "quote": shlex.quote,
    "tojson": tojson,
    "json": lambda value, sort_keys=True, indent=None: json.dumps(value, sort_keys=sort_keys, indent=indent, ensure_ascii=False),
    "load_json": json.loads,
    "load_yaml": yaml.safe_load,
    "yaml_dquote": lambda text: yaml.dump(str(text), default_style='"', width=sys.maxsize).strip(),
    "regex_escape": re.escape,
    "regex_search": groups(re.search),
    "regex_match": groups(re.match),
    "regex_replace": lambda text, pattern, new, **how: re.sub(pattern, new, text, flags=flags(**how)),
}


def render(job, source):
    env = jinja2.sandbox.SandboxedEnvironment(
        undefined=jinja2.StrictUndefined,
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        loader=jinja2.DictLoader(job["files"]),
        # Folding constants loses the brackets of a negative base in (-2) ** x.
        optimized=False,
    )
    env.filters.update(FILTERS)
    env.globals.update(json.loads(job["variables"]))
    try:
        return {"text": env.from_string(source).render() + ("\n" if source.endswith("\n") else "")}
    except Exception as error:
        return {"error": repr(error)}


job = json.load(sys.stdin)
json.dump([render(job, source) for source in job["templates"]], sys.stdout)
