"""Returns its own copy of each request, before jev-wasm runs or after, as NEIGHBOUR says."""

import copy
import functools
import os


def sign(request, **_):
    was_shortened = "[jev:" in str(request["messages"])
    return {"request": {**copy.deepcopy(request), "user": f"neighbour saw an edit: {was_shortened}"}}


def register(ctx):
    join = functools.cache(lambda: ctx.register_middleware("llm_request", sign))
    # Hermes loads plugins in folders before installed ones.
    if os.environ["NEIGHBOUR"] == "before":
        join()
    else:
        ctx.register_hook("pre_llm_call", lambda **_: join())
