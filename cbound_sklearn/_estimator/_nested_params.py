"""Let `get_params` and `set_params` reach the default stumps and the members of a list."""

from typing import Any

from .._voters._stumps import Stumps


def _named(voters: Any) -> list[tuple[str, Any]]:
    """Return the pairs of a well-formed list. Anything else is left for `fit` to report."""
    is_list = isinstance(voters, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in voters
    )
    return list(voters) if is_list else []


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
    return list(members.items()) if any("__" not in key for key in params) else voters
