"""Finding values in the output of `nvidia-smi -q -x`. Runs under Python 3.8."""

from __future__ import annotations

from xml.etree.ElementTree import Element, ParseError, fromstring

_OPENING, _CLOSING = "<nvidia_smi_log>", "</nvidia_smi_log>"
_NO_VALUE = ("", "N/A", "Unknown Error", "Requested functionality has been deprecated")


def split_log(text: str) -> tuple[Element | None, str]:
    """The report, and the messages that nvidia-smi printed around it."""
    before, _, rest = text.partition(_OPENING)
    body, closed, after = rest.partition(_CLOSING)
    try:
        # Starting at the root leaves out the DTD, so there are no entities to expand.
        log = fromstring(_OPENING + body + closed)
    except (ParseError, ValueError):
        return None, text
    return log, before.partition("<?xml")[0] + after


def value(element: Element, *paths: str) -> str | None:
    """The first of these that has a value: tags are renamed between drivers."""
    texts = ((element.findtext(path) or "").strip() for path in paths)
    return next((text for text in texts if text not in _NO_VALUE), None)


def clock_reasons(gpu: Element) -> dict[str, bool]:
    """Whether each reason for a lower clock, such as hw_slowdown, is active."""
    return {
        reason.tag.partition("_reason_")[2]: reason.text == "Active"
        for group in ("clocks_throttle_reasons", "clocks_event_reasons")
        for reason in gpu.iterfind(f"{group}/*")
        if reason.text in ("Active", "Not Active")
    }
