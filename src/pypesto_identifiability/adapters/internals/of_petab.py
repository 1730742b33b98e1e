"""Private parts of petab. They are the same in 0.8 and 0.10."""

from typing import Any


def syntax_tree(formula: str) -> Any:
    """The ANTLR tree of a formula in PEtab's math. Raises `ValueError` with the line and column.

    The public `sympify_petab` refuses functions such as `auc`, and simplifies what it reads.
    """
    from antlr4 import CommonTokenStream, InputStream
    from petab.v1.math._generated.PetabMathExprLexer import PetabMathExprLexer
    from petab.v1.math._generated.PetabMathExprParser import PetabMathExprParser
    from petab.v1.math.sympify import MathErrorListener

    lexer = PetabMathExprLexer(InputStream(formula))
    parser = PetabMathExprParser(CommonTokenStream(lexer))
    for each in (lexer, parser):
        each.removeErrorListeners()
        each.addErrorListener(MathErrorListener())
    return parser.petabExpression().getChild(0)


def grammar_rule(node: Any) -> str:
    """The rule that made a node of that tree, such as "Number" or "FunctionCall"."""
    return type(node).__name__.removesuffix("Context").rstrip("_")
