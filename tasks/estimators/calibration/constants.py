"""The model's parameters, and the file that holds them."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from proxygap import data
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.groups import RACES

BUNDLED_CONSTANTS = data.FOLDER / "calibration.json"

Deviation = Annotated[float, Field(gt=0, le=10)]  # in standard deviations of the outcome
Fraction = Annotated[float, Field(ge=0, le=1)]
ByRace = Annotated[
    tuple[Annotated[float, Field(ge=-10, le=10)], ...], Field(min_length=len(RACES), max_length=len(RACES))
]


class FittedParameters(BaseModel):
    """What `proxygap calibrate` estimates."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    share_intercepts: ByRace  # a
    share_slopes: ByRace  # b
    person_share: Fraction  # kappa
    shared_effect_deviation: Deviation  # of the total effect that the first group has over all others
    group_effect_deviation: Deviation  # of each other group's own total effect
    residual_deviation: Deviation  # tau


class Assumptions(BaseModel):
    """What no data set determines. Users can set each one."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    total_effect_deviation: Deviation
    person_share_deviation: Fraction
    miscalibration: Fraction
    nonresponse_probability: Annotated[float, Field(gt=0, lt=1)]
    unreported_person_deviation: Deviation
    unreported_area_deviation: Deviation


class Constants(BaseModel):
    """The file's other keys are its provenance, which is not read."""

    model_config = ConfigDict(frozen=True)

    fitted: FittedParameters
    assumptions: Assumptions

    @classmethod
    def read_json(cls, path: Path = BUNDLED_CONSTANTS) -> "Constants":
        try:
            content = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except ValueError:
            content = None
        if isinstance(content, dict) and "constants" in content:
            raise InputError(
                f"{path} has the constants of an earlier model, from proxygap 0.1 or 0.2. Run `proxygap calibrate` "
                "again on the same loans, or leave out --constants to use the bundled ones."
            )
        if not isinstance(content, dict) or "fitted" not in content:
            raise InputError(f"{path} is not a file of constants. Write one with `proxygap calibrate`.")
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None

    def format_json(self, provenance: dict[str, Any]) -> str:
        return json.dumps(self.model_dump() | provenance, indent=2) + "\n"
