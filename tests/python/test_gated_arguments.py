"""A gated function gets the arguments that it would have got without the gate."""

from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID, uuid4

import pytest
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr

from countersign import CountersignError, idempotency_key


@pytest.fixture
def runs():
    return []


@pytest.fixture
def gated(agent):
    return agent.gated("billing.refund", write_gate="per-write")


def run(tool, person, **input):
    action = person.confirm(tool.prepare(input).pending_action.id, wait_seconds=0).pending_action
    return tool.finish(action.id)


def test_arguments_keep_their_types_and_digits(gated, person, runs):
    @gated
    def refund(schema: int, amount: Decimal, day: date):
        runs.append((schema, amount, day, idempotency_key()))
        return schema

    given = {"schema": 9007199254740993, "amount": Decimal("0.10"), "day": date(2030, 1, 2)}
    outcome = run(refund, person, **given)
    assert outcome.output == 9007199254740993
    assert runs == [(*given.values(), outcome.pending_action.id)]
    with pytest.raises(LookupError):
        idempotency_key()


def test_bad_arguments_are_refused_before_anyone_is_asked(gated, person):
    @gated
    def refund(order: str, amount: int): ...

    with pytest.raises(CountersignError) as refusal:
        refund("A", "lots")
    assert (refusal.value.code, refusal.value.field) == ("invalid_input", "/amount")
    assert person.actions().actions == []


class Patch(BaseModel):
    name: str | None = None
    email: str | None = None
    tax: float = 10.5
    tags: list[str] = Field(default_factory=list)
    reference: UUID = Field(default_factory=uuid4)


def test_a_models_blank_fields_stay_unset_and_its_other_defaults_are_shown(gated, person):
    @gated
    def update(patches: list[Patch], notify: bool = True):
        return [patch.model_dump(mode="json", exclude_unset=True) for patch in patches]

    outcome = run(update, person, patches=[Patch(name="Ada"), {"email": None}])
    assert [patch.keys() for patch in outcome.output] == [{name, "tax", "reference"} for name in ("name", "email")]
    assert outcome.pending_action.input == {"patches": outcome.output, "notify": True}


def test_a_default_of_none_needs_no_optional_type(gated, person):
    @gated
    def refund(note: str = None, codes: list[int | None] = None, most: Annotated[int, Field(gt=0)] = None):  # noqa: RUF013
        return [note, codes, most]

    assert run(refund, person).output == [None] * 3
    with pytest.raises(CountersignError, match="most"):
        refund(most=0)


def test_values_with_no_type_of_their_own_arrive_as_their_json(gated, person):
    @gated
    def refund(anything, orders: Iterable[str]):
        return [anything, list(orders)]

    outcome = run(refund, person, anything={1: (date(2030, 1, 2), {"A"})}, orders=iter("AB"))
    assert outcome.output == [{"1": ["2030-01-02", ["A"]]}, ["A", "B"]]


class Freeze(BaseModel):
    kind: Literal["freeze"] = "freeze"
    note: str | None = None


class Close(BaseModel):
    model_config = ConfigDict(extra="allow")
    kind: Literal["close"] = "close"


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_tags_extras_and_unparsed_defaults_arrive(gated, person, runs):
    @gated
    def change(step: Annotated[Freeze | Close, Field(discriminator="kind")], anything, within: timedelta = 30):
        runs.append((step, anything, within))

    run(change, person, step=Close(schema="public"), anything=Freeze())
    assert runs == [(Close(schema="public"), {"kind": "freeze", "note": None}, timedelta(seconds=30))]


class Account(BaseModel):
    is_admin: bool = Field(default=True, exclude=True)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (SecretStr, "hunter2"),
        (dict[str, SecretStr], {"password": "hunter2"}),
        (Annotated[int, AfterValidator(lambda euros: euros * 100)], 5),
        (Account, {"is_admin": False}),
    ],
)
def test_an_argument_that_would_not_arrive_as_approved_is_never_staged(gated, person, kind, value):
    @gated
    def change(given: kind): ...

    with pytest.raises(TypeError, match="`given` changes"):
        change(value)
    assert person.actions().actions == []
