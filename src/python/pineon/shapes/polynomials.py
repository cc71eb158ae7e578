"""Polynomials with whole coefficients, over numbered unknowns."""

from __future__ import annotations

from collections.abc import Mapping

Terms = dict[tuple[int, ...], int]  # each product of unknowns, in order, and its coefficient, which is not 0


def added(a: Terms, b: Terms) -> Terms:
    total = dict(a)
    for unknowns, factor in b.items():
        if factor := total.pop(unknowns, 0) + factor:
            total[unknowns] = factor
    return total


def multiplied(a: Terms, b: Terms) -> Terms:
    total: Terms = {}
    for left, factor in a.items():
        total = added(total, {tuple(sorted(left + right)): factor * other for right, other in b.items()})
    return total


def _leading(terms: Terms) -> tuple[int, ...]:
    return max(terms, key=lambda unknowns: (len(unknowns), unknowns[::-1]))


def divided(a: Terms, b: Terms) -> Terms | None:
    """The quotient, if nothing is left over."""
    quotient: Terms = {}
    divisor = _leading(b)
    while a:
        lead = _leading(a)
        left = list(lead)
        for unknown in divisor:
            if unknown not in left:
                return None
            left.remove(unknown)
        if a[lead] % b[divisor]:
            return None
        factor = quotient[tuple(left)] = a[lead] // b[divisor]
        a = added(a, multiplied({tuple(left): -factor}, b))
    return quotient


def solved(zero: Terms) -> tuple[int, Terms] | None:
    """The highest unknown that this polynomial's being zero gives in whole terms of the others, and those terms."""
    for unknown in sorted((unknowns[0] for unknowns in zero if len(unknowns) == 1), reverse=True):
        factor = zero[unknown,]
        others = {unknowns: other for unknowns, other in zero.items() if unknowns != (unknown,)}
        if not any(unknown in unknowns or other % factor for unknowns, other in others.items()):
            return unknown, {unknowns: -other // factor for unknowns, other in others.items()}
    return None


def substituted(terms: Terms, equals: Mapping[int, Terms]) -> Terms:
    """No unknown of `equals` may lead back to itself."""
    while any(unknown in equals for unknowns in terms for unknown in unknowns):
        total: Terms = {}
        for unknowns, factor in terms.items():
            term: Terms = {(): factor}
            for unknown in unknowns:
                term = multiplied(term, equals.get(unknown, {(unknown,): 1}))
            total = added(total, term)
        terms = total
    return terms
