"""What the package raises, and what a gated function may raise."""


class CountersignError(Exception):
    """The gate refused a request, or couldn't be reached (`unavailable`)."""

    def __init__(self, code: str, message: str, field: str | None = None, model_message: str | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.field = field
        """A JSON Pointer to the part of the input that is at fault."""
        self.model_message = model_message or f"The request failed ({code}): {message}"
        """What to tell the model."""

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @property
    def is_transient(self) -> bool:
        """Whether the same request may succeed a moment later."""
        return self.code in ("unavailable", "provider_unavailable")


class ToolError(Exception):
    """Raised by a gated function, or its preview, to say that it wrote nothing and why."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
