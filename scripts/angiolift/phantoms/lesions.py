"""Plant stenoses and aneurysms in a tree, and record their truth."""

from collections.abc import Iterator

import numpy as np

from angiolift.phantoms.grid import Grid
from angiolift.phantoms.growth import clearance, log_uniform, unit
from angiolift.phantoms.phantom import Lesion
from angiolift.phantoms.vessels import Vessel

TRIES = 40


def plant(
    rng: np.random.Generator, vessels: list[Vessel], grid: Grid, *, stenoses: int, aneurysms: int
) -> list[Lesion]:
    """Change `vessels` in place. There are fewer lesions than asked for if the grid has no room for them.

    Lesions lie on vessels at least four voxels or 3 mm wide, away from forks and from each other.
    """
    lesions: list[Lesion] = []
    hosts = list(vessels)
    for count, make in ((stenoses, _stenosis), (aneurysms, _aneurysm)):
        for _ in range(count):
            made = (make(rng, vessels, *site) for site in sites(rng, hosts, grid, lesions))
            if lesion := next(filter(None, made), None):
                lesions.append(lesion)
    return lesions


def sites(
    rng: np.random.Generator, vessels: list[Vessel], grid: Grid, taken: list[Lesion]
) -> Iterator[tuple[Vessel, int]]:
    least_radius = min(2 * grid.spacing.max(), 1.5)
    places = []
    for vessel in vessels:
        if vessel.radius.max() < least_radius:
            continue
        room = np.minimum(vessel.points - grid.origin, grid.origin + grid.extent - vessel.points).min(axis=1)
        to_end = np.linalg.norm(vessel.points[:, None] - vessel.points[[0, -1]], axis=2).min(axis=1)
        fits = (vessel.radius >= least_radius) & (np.minimum(room, to_end) > 4 * vessel.radius)
        for lesion in taken:
            fits &= np.linalg.norm(vessel.points - lesion.position_ras_mm, axis=1) > 18
        places += [(vessel, int(index)) for index in np.flatnonzero(fits)]
    return (places[choice] for choice in rng.permutation(len(places))[:TRIES])


def _stenosis(rng: np.random.Generator, vessels: list[Vessel], host: Vessel, at: int) -> Lesion | None:
    centre, radius = host.points[at], float(host.radius[at])
    if clearance(centre[None], [v for v in vessels if v is not host]) < 3 * radius:
        return None
    along = np.r_[0, np.linalg.norm(np.diff(host.points, axis=0), axis=1).cumsum()]
    dip = np.exp(-0.5 * ((along - along[at]) / (radius * rng.uniform(1, 1.6))) ** 2)
    host.radius *= 1 - rng.uniform(0.45, 0.7) * dip
    # The jet dephases, so a stenosis loses signal as well as width.
    host.signal -= (host.signal - 1) * rng.uniform(0, 0.3) * dip
    return Lesion(
        "stenosis", tuple(centre.tolist()), 2 * radius, 2 * float(host.radius[at]), heading_at(host, at)
    )


def _aneurysm(rng: np.random.Generator, vessels: list[Vessel], host: Vessel, at: int) -> Lesion | None:
    root, radius = host.points[at], float(host.radius[at])
    sac = max(1.5, radius) * log_uniform(rng, 1, 2.6)
    outward = unit(np.cross(host.points[at + 1] - root, rng.normal(size=3)))
    centre = root + outward * (radius + sac * rng.uniform(0.3, 0.7))
    if sac > 8 or clearance(centre[None], [v for v in vessels if v is not host]) < sac + 1.5:
        return None
    # Blood lingers in a sac, and so is dimmer than in the parent vessel.
    signal = 1 + (host.signal[at] - 1) * rng.uniform(0.45, 1)
    vessels.append(Vessel.through([root, centre], (0.7 * radius, sac), signal, sac / 4))
    return Lesion("aneurysm", tuple(centre.tolist()), 2 * radius, 2 * sac, heading_at(host, at))


def heading_at(vessel: Vessel, at: int) -> tuple[float, ...]:
    return tuple(unit(vessel.points[at + 1] - vessel.points[at - 1]).tolist())
