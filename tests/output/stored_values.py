"""Whether what an earlier release wrote is still there."""

import json

# These follow from the sections, in words that a later release may choose anew.
WORDING = {"notes", "advice", "text"}


def values(content, place=()):
    """Each value in JSON content, by its place."""
    if isinstance(content, dict | list) and content:
        for key, item in content.items() if isinstance(content, dict) else enumerate(content):
            yield from values(item, (*place, key))
    else:
        yield place, content


def assert_whole(result, file, least):
    """The result holds every value of a JSON file, which has at least so many."""
    now = dict(values(result.to_dict()))
    then = {
        place: value
        for place, value in values(json.loads(file.read_text("utf-8")))
        if place[0] == "sections" or not WORDING & set(place)
    }
    assert len(then) >= least
    assert {place: now.get(place, "lost") for place in then} == then
