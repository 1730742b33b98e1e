"""From a formula's text to its terms, by petab's parser. Nothing is computed or simplified here."""

from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from ...core.errors import InputError, quoted, suggestion
from ..internals.of_petab import grammar_rule, syntax_tree


class Call(NamedTuple):
    function: str
    arguments: tuple[Any, ...]
    # As the user wrote them.
    texts: tuple[str, ...] = ()


# A number, a name, or a function of terms.
Term: TypeAlias = float | str | Call

# The functions of a curve, and their arguments. Each may end in a condition too.
FUNCTIONALS = {
    "at": ("f", "t"),
    "auc": ("f", "t0", "t1"),
    "peak": ("f", "t0", "t1"),
    "trough": ("f", "t0", "t1"),
    "peak_time": ("f", "t0", "t1"),
    "time_to": ("f", "level", "t0", "t1"),
    "ec50": ("f", "dose", "low", "high", "t"),
}
_RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan"}
_RECIPROCALS |= {f"{name}h": f"{other}h" for name, other in _RECIPROCALS.items()}
_ANGLES = [*_RECIPROCALS, *_RECIPROCALS.values()]
_UNARY = ["exp", "log", "ln", "log2", "log10", "sqrt", "abs", "sign"]
_UNARY += [*_ANGLES, *(f"arc{name}" for name in _ANGLES)]
_ARITIES = dict.fromkeys(_UNARY, 1) | dict.fromkeys(["pow", "min", "max"], 2)


@lru_cache(maxsize=1024)
def parse_formula(text: str) -> Term:
    """Raises an `InputError` for what is no formula, whatever the problem."""
    from ..petab.formulas import MAX_CHARACTERS, long_formulas

    if len(text) > MAX_CHARACTERS:
        raise InputError(f"A formula is longer than the limit of {MAX_CHARACTERS:,} characters.")
    with long_formulas():
        try:
            # Of the same length, so that a place in a message is right.
            tree = syntax_tree(text.replace("**", "^ ").replace("−", "-"))
        except ValueError as error:
            place = int(str(error).split(":")[1])
            where = f"at {quoted(text[place:])}" if text[place:].strip() else "at its end"
            raise InputError(
                f"The formula {quoted(text)} cannot be read {where}. It takes PEtab's math, with "
                "* in each product and a point in each decimal."
            ) from error
        return _term(tree, text)


def call(function: str, *arguments: Term) -> Term:
    """A function of PEtab's or SBML's math, in terms of those that have a rule."""
    inverse = function.removeprefix("arc")
    if function in _RECIPROCALS:
        return Call("/", (1.0, Call(_RECIPROCALS[function], arguments)))
    if inverse in _RECIPROCALS:
        return Call(f"arc{_RECIPROCALS[inverse]}", (Call("/", (1.0, *arguments)),))
    if function == "piecewise":
        result = arguments[-1] if len(arguments) % 2 else float("nan")
        for value, condition in reversed(list(zip(arguments[::2], arguments[1::2], strict=False))):
            result = Call("if", (condition, value, result))
        return result
    return Call({"^": "pow", "log": "ln"}.get(function, function), arguments)


def _term(node: Any, text: str) -> Term:
    parts = list(node.getChildren())
    match grammar_rule(node):
        case "Number":
            return float(node.getText())
        case "BooleanLiteral":
            return float(node.getText().lower() == "true")
        case "VarExpr":
            return str(node.getText())
        case "ParenExpr":
            return _term(parts[1], text)
        case "UnaryExpr":
            return call(parts[0].getText(), 0.0, _term(parts[1], text))
        case "BooleanNotExpr":
            return call("!", _term(parts[1], text))
        case "FunctionCall":
            name, _, listed, _ = parts[0].getChildren()
            return _function(name.getText(), list(listed.getChildren())[::2], text)
    left, operator, right = parts
    return call(operator.getText(), _term(left, text), _term(right, text))


def _function(name: str, nodes: list[Any], text: str) -> Term:
    arguments, count = tuple(_term(node, text) for node in nodes), len(nodes)
    if name in FUNCTIONALS:
        titles = FUNCTIONALS[name]
        if count - len(titles) not in (0, 1):
            raise InputError(
                f"Write {name}({', '.join(titles)}), with a condition after that if you like. "
                f"In {quoted(text)} it has {count} argument{'s' * (count > 1)}."
            )
        texts = tuple(text[node.start.start : node.stop.stop + 1] for node in nodes)
        if name == "ec50" and not isinstance(arguments[1], str):
            raise InputError(f"The dose of ec50 is an id, not {quoted(texts[1])}.")
        return Call(name, arguments, texts)
    if name == "piecewise":
        if count % 2 == 0:
            raise InputError("Write piecewise(value, condition, ..., otherwise).")
    elif name not in _ARITIES:
        known = [*FUNCTIONALS, *_ARITIES, "piecewise"]
        raise InputError(
            f"There is no function {quoted(name)}.{suggestion(name, known)} A formula has those of "
            f"PEtab's math, and {', '.join(FUNCTIONALS)}."
        )
    elif (name, count) == ("log", 2):
        raise InputError(
            "Tools disagree on which argument of log(a, b) is the base. Write log(x) / log(base)."
        )
    elif count != _ARITIES[name]:
        wanted = ("one argument", "two arguments")[_ARITIES[name] - 1]
        raise InputError(f"{name} takes {wanted}, and has {count} in {quoted(text)}.")
    return call(name, *arguments)
