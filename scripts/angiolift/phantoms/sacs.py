"""Aneurysms in the shapes that real ones take, beyond the ball on a wall of `lesions`."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist, pdist

from angiolift.phantoms.grid import Grid
from angiolift.phantoms.growth import clearance, unit
from angiolift.phantoms.lesions import heading_at, sites
from angiolift.phantoms.phantom import Lesion
from angiolift.phantoms.vessels import Vessel

SHAPES = ("lobed", "long", "giant", "fork")

Site = tuple[Vessel, int, np.ndarray]  # a vessel, one of its points, and the way out of it


def plant_sacs(
    rng: np.random.Generator, vessels: list[Vessel], grid: Grid, taken: list[Lesion], shapes: Sequence[str]
) -> list[Lesion]:
    """Add one sac of each of `shapes` to `vessels`, room allowing. Its diameter is its greatest extent."""
    hosts, lesions = list(vessels), list(taken)
    for shape in shapes:
        for host, at, outward in (_forks if shape == "fork" else _walls)(rng, hosts, grid, lesions):
            sac = _sac(rng, shape, host, at, outward)
            wall = _free_wall(rng, sac, vessels)
            dome = wall[(wall - host.points[at]) @ outward > host.radius[at] + 2]
            in_grid = ((wall > grid.origin + 2) & (wall < grid.origin + grid.extent - 2)).all()
            # A giant sac pushes thin vessels aside, so that they lie on it.
            avoided = [v for v in vessels if v is not host and (shape != "giant" or v.radius.max() > 1)]
            if in_grid and len(dome) and clearance(dome, avoided) > 0.7:
                vessels += sac
                centre, size = tuple(wall.mean(axis=0).tolist()), float(pdist(wall).max())
                lesions.append(Lesion("aneurysm", centre, 2 * host.radius[at], size, heading_at(host, at)))
                break
    return lesions[len(taken) :]


def _walls(rng: np.random.Generator, hosts: list[Vessel], grid: Grid, taken: list[Lesion]) -> Iterator[Site]:
    for host, at in sites(rng, hosts, grid, taken):
        yield host, at, unit(np.cross(heading_at(host, at), rng.normal(size=3)))


def _forks(rng: np.random.Generator, hosts: list[Vessel], grid: Grid, taken: list[Lesion]) -> Iterator[Site]:
    """Where a wide branch leaves, pointing away from all that meets there."""
    points = np.vstack([vessel.points for vessel in hosts])
    for index in rng.permutation(len(hosts)):
        branch = hosts[index]
        offsets = points - branch.points[0]
        away = np.linalg.norm(offsets, axis=1) / branch.radius[0]
        is_fork = np.count_nonzero(away < 1e-6) > 1 and branch.radius[0] > 1.1
        if is_fork and all(np.linalg.norm(branch.points[0] - other.position_ras_mm) > 18 for other in taken):
            choices = unit(rng.normal(size=(30, 3)))
            crowding = (choices @ unit(offsets[(away > 2) & (away < 5)]).T).max(axis=1)
            yield branch, 1, choices[crowding.argmin()]


def _sac(rng: np.random.Generator, shape: str, host: Vessel, at: int, outward: np.ndarray) -> list[Vessel]:
    root, radius = host.points[at], float(host.radius[at])
    # Blood lingers in a sac, and so is dimmer than in the parent vessel.
    signal = 1 + (host.signal[at] - 1) * rng.uniform(0.45, 0.7 if shape == "giant" else 1)
    ball = rng.uniform(*{"lobed": (2, 3.5), "long": (1.6, 2.6), "giant": (8, 13), "fork": (1.7, 3.5)}[shape])
    height = ball * (rng.uniform(2, 3) if shape == "long" else rng.uniform(0.6, 0.9))
    centre = root + outward * (radius + height)
    sac = [Vessel.through([root, centre], (0.8 * min(radius, ball), ball), signal, 0.3)]
    for _ in range(rng.integers(1, 3) if shape == "lobed" else 0):
        lobe = centre + ball * rng.uniform(0.9, 1.3) * unit(outward + 0.8 * unit(rng.normal(size=3)))
        sac.append(Vessel.through([centre, lobe], ball * rng.uniform(0.45, 0.8), signal, 0.3))
    return sac


def _free_wall(rng: np.random.Generator, sac: list[Vessel], vessels: list[Vessel]) -> np.ndarray:
    """Points spread over the part of the sac's wall that lies in no vessel."""
    centres, radii = np.vstack([part.points for part in sac]), np.concatenate([part.radius for part in sac])
    directions = unit(rng.normal(size=(1500, 3)))
    ball = (directions @ centres.T + radii).argmax(axis=1)
    # The farthest point in each direction is on the wall, and random ones fill the hollows between them.
    ball[::3] = rng.integers(len(radii), size=len(ball[::3]))
    wall = centres[ball] + directions * radii[ball, None]
    every, widths = np.vstack([v.points for v in vessels]), np.concatenate([v.radius for v in vessels])
    near = np.linalg.norm(every - centres[0], axis=1) < 12
    outside = cdist(wall, np.vstack([centres, every[near]])) > np.append(radii - 1e-6, widths[near])
    return wall[outside.all(axis=1)]
