"""vLLM's record of the device's capability, as one open value for all devices of a platform."""

from __future__ import annotations

from collections.abc import Sequence

from kbtrack.evaluator import Instance, Path, Table


def one_record(paths: Sequence[Path]) -> Instance | None:
    """From the paths that made one each. None unless they differ in the device alone.

    Parsing a gfx name forks, and a gate would be explored whole for each side.
    """
    records = [path.value for path in paths]
    first: Instance = records[0]
    atoms = [atom for path in paths for atom, _ in path.run.forks]
    if any(type(record) is not Instance or record.cls is not first.cls for record in records):
        return None
    if not atoms:
        return first
    subject, domain = atoms[0].subject, atoms[0].domain
    if first.cls.flavour != "tuple" or not domain or any(a.subject != subject for a in atoms):
        return None
    vm, joined = first.cls.vm, Instance(first.cls)
    for name in first.attrs:
        cells: dict[object, object] = {}
        for path in paths:
            value, keys = path.value.attrs[name], sorted(path.run.knowledge.left[subject])
            if type(value) is Table and value.subject == subject:
                cells |= {key: value.cells[key] for key in keys}
            elif type(value) is int:
                cells |= dict.fromkeys(keys, value)
            else:
                return None
        joined.attrs[name] = Table(vm, subject, cells, domain)
    joined.base = tuple(joined.attrs.values())
    vm.heap.share(joined)
    return joined
