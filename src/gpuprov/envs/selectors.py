"""Platform selectors in environment files: `# [linux]` and `sel(linux):`."""

import ast
import re

_SELECTED_LINE = re.compile(r"\s*-[^#]+#\s*\[([\w\s()]+)\]\s*")
_TRUE_ON = {
    "linux-64": {"linux64", "x86", "x86_64"},
    "linux-aarch64": {"aarch64"},
    "linux-ppc64le": {"ppc64le"},
}
_KNOWN = {"linux", "unix", "osx", "osx64", "arm64", "win", "win32", "win64"}.union(
    *_TRUE_ON.values()
)


def selects(expression: str, platform: str) -> bool:
    """Raises ValueError where the expression is no selector."""
    true_names = {"linux", "unix", *_TRUE_ON[platform]}

    def value(node: ast.expr) -> bool:
        match node:
            case ast.Name(id=name) if name in _KNOWN:
                return name in true_names
            case ast.UnaryOp(op=ast.Not()):
                return not value(node.operand)
            case ast.BoolOp():
                values = [value(operand) for operand in node.values]
                return all(values) if isinstance(node.op, ast.And) else any(values)
        raise ValueError(f"unknown selector {expression!r}")

    try:
        return value(ast.parse(expression.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"unknown selector {expression!r}") from None


def without_unselected(text: str, platform: str) -> str:
    """Blanks the list items that are for other platforms, so that line numbers hold."""

    def keep(line: str) -> bool:
        match = _SELECTED_LINE.fullmatch(line)
        try:
            return not match or selects(match[1], platform)
        except ValueError:
            return True  # an ordinary comment in brackets

    return "\n".join(line if keep(line) else "" for line in text.split("\n"))
