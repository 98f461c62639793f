"""PyTorch's own index, which has the builds that the pip index lacks."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from gpuprov.envs.request import EnvRequest
from gpuprov.envs.solve_conda import UnsolvableError

Solution = TypeVar("Solution")


def variant_in(texts: Iterable[str]) -> str | None:
    """`cu126`, if one of these pins or versions is like `2.8.0+cu126`."""
    matches = (re.search(r"\d\+(cu\d+|rocm[\d.]*\d|cpu)\s*(;|$)", text) for text in texts)
    return next((match[1] for match in matches if match), None)


def try_indexes(
    request: EnvRequest, variants: Iterable[str | None], solve: Callable[..., Solution]
) -> Solution:
    """Call `solve` with the pip options for each variant, until one solves. None adds no index."""
    index = request.site.network.pytorch_url
    if any(option == "--no-index" or "/whl/" in option for option in request.spec.pip_options):
        index = None  # The env file says where torch comes from.
    choices = ((f"--extra-index-url={index}/{v}",) if index and v else () for v in variants)
    *first, last = dict.fromkeys(choices)
    for options in first:
        with suppress(UnsolvableError):
            return solve(*options)
    return solve(*last)


def index_answers(request: EnvRequest, variant: str) -> bool:
    """Whether the index is reachable. It answers 403 or 404 for a variant that it lacks."""
    from gpuprov.envs import web

    url = f"{request.site.network.pytorch_url}/{variant}/torch/"
    with suppress(*web.ERRORS), request.downloads.online(), web.get(url, timeout=20) as response:
        return response.ok or response.status_code in (403, 404)
    return False
