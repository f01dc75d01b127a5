"""Get and set the parameters of voters that are given in a list, or not given at all."""

from typing import Any

from .._voters._stumps import Stumps


def _named(voters: Any) -> list[tuple[str, Any]]:
    """Return the pairs of a well-formed list. Anything else is left for `fit` to report."""
    if not isinstance(voters, list | tuple):
        return []
    for pair in voters:
        if not (isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)):
            return []
    return list(voters)


def implicit_params(voters: Any) -> dict[str, Any]:
    """Return the nested parameters that scikit-learn cannot find for itself."""
    if voters is None:
        return Stumps().get_params()
    params = {}
    for name, member in _named(voters):
        params[name] = member
        if hasattr(member, "get_params") and not isinstance(member, type):
            params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
    return params


def member_names(voters: Any) -> set[str]:
    return {name for name, _ in _named(voters)}


def with_params(voters: Any, params: dict[str, Any]) -> Any:
    """Return `voters` with these nested parameters set."""
    if voters is None:
        defaults = Stumps().get_params()
        if all(key in defaults and value is defaults[key] for key, value in params.items()):
            return None
        return Stumps().set_params(**params)
    if hasattr(voters, "set_params"):
        voters.set_params(**params)  # that of a FrozenEstimator returns nothing
        return voters

    members = dict(_named(voters))
    for key in sorted(params, key=lambda key: "__" in key):  # replace members before tuning them
        name, _, rest = key.partition("__")
        if name not in members:
            raise ValueError(
                f"Invalid parameter 'voters__{key}'. The voters' names are {list(members)}."
            )
        if rest:
            members[name].set_params(**{rest: params[key]})
        else:
            members[name] = params[key]
    if not any("__" not in key for key in params):
        return voters
    return list(members.items())
