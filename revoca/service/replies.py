"""The calls' replies. None holds a score."""

from __future__ import annotations

from pydantic import BaseModel, Field

from revoca.ledger.events import Event


class Advice(BaseModel):
    reason: str | None = Field(
        description="Null if all is well. Otherwise no_match or locked, or one that means “take it again”: "
        "nothing_found, several_found or poor_quality."
    )
    advice: str | None = Field(None, description="What to change, when the picture must be taken again.")


class Verified(Advice):
    accepted: bool


class Identified(Advice):
    subject: str | None


class Checked(BaseModel):
    images: list[Advice]


class Done(BaseModel):
    subject: str


class Enrolled(Done):
    token: str | None = Field(description="With hold_token, the subject's token. It is shown only here.")


class Subject(BaseModel):
    subject: str
    enrolled: str | None = Field(description="When the template was made, in UTC.")
    holds_token: bool
    failures: int = Field(description="Failed attempts in a row.")
    locked: bool = Field(description="Whether they have no try until they are unlocked.")


class Subjects(BaseModel):
    subjects: list[Subject]
    next: int | None = Field(description="Give it as `after` for the next page.")


class Events(BaseModel):
    events: list[Event]
    next: int | None = Field(description="Give it as `before` for the next page.")


class About(BaseModel):
    key: str = Field(description="The name of the caller's API key.")
    role: str
    scheme: str
    parts: list[str] = Field(description="In a run of cropped parts, their names. Otherwise it is empty.")
    enrols: bool = Field(description="False for DSE, which enrols only by the command.")
    searches: bool = Field(description="False for commitments.")


class Health(BaseModel):
    status: str


class Problem(BaseModel):
    reason: str
    message: str
