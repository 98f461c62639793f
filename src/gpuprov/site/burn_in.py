"""What a class's burn-in figures are held to."""

from typing import Annotated

from pydantic import AfterValidator, Field

from gpuprov.errors import did_you_mean
from gpuprov.hardware.measures import SPEEDS
from gpuprov.site.values import Model


def _known_speed(name: str) -> str:
    if name not in SPEEDS:
        cure = did_you_mean(name, SPEEDS) or f" It measures {', '.join(SPEEDS)}."
        raise ValueError(f'a burn-in measures no "{name}".{cure}')
    return name


Speed = Annotated[str, AfterValidator(_known_speed)]


class BurnInLimits(Model):
    floors: dict[Speed, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = {}
    """The lowest figure that passes, in TFLOPS or GB/s."""
    tolerance: Annotated[float, Field(ge=0, lt=100)] = 0
    """A percentage, for GPUs that differ by more than the usual tolerances."""
