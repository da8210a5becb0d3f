"""What a site that does not pass alone would add to a design. It tells other sites, who pass it on without its name."""

from fedfit_common.wire import VARIABLE_KIND_FACTOR, VARIABLE_KIND_MANY_VALUED, Variable


def addition(agreed: Variable, own: Variable) -> Variable:
    """`own` without what the design already has, or an empty variable if it would change nothing."""
    if any(agreed.places.get(level) != place for level, place in own.places.items()):
        return own  # an order says nothing without all its levels
    known = {*agreed.levels, *agreed.values}
    news = Variable(
        kind=own.kind,
        levels=[each for each in own.levels if each not in known],
        values=[each for each in own.values if each not in known],
        few_valued=own.few_valued,
    )
    if not own.kind or own.kind == VARIABLE_KIND_FACTOR:
        changes = bool(news.levels)
    elif agreed.kind == VARIABLE_KIND_MANY_VALUED:
        changes = agreed.few_valued and bool(news.levels or news.values or not own.few_valued)
    else:
        changes = bool(news.levels) or own.kind == VARIABLE_KIND_MANY_VALUED
    return news if changes else Variable()
