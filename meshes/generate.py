"""Writes the samples in this folder: a mesh for each .geo file, and the CSV centre lines."""

from pathlib import Path

import gmsh
import numpy as np

HERE = Path(__file__).parent


def write_mesh(source: Path) -> None:
    gmsh.initialize(readConfigFiles=False)
    try:
        gmsh.option.setNumber("General.Verbosity", 1)
        gmsh.open(str(source))
        gmsh.model.mesh.generate(1)
        gmsh.write(str(source.with_suffix(".msh")))
    finally:
        gmsh.finalize()


def write_table(name: str, **columns: np.ndarray) -> None:
    table = np.column_stack(list(columns.values())).round(12) + 0.0
    np.savetxt(HERE / name, table, fmt="%.12g", delimiter=",", header=",".join(columns), comments="")


def main() -> None:
    for source in sorted(HERE.glob("*.geo")):
        write_mesh(source)
    u = np.linspace(0.0, 1.0, 21)
    radius = 0.001 + 0.002 * u + 0.004 * np.sin(np.pi * u**1.5)
    write_table("tapered_snake.csv", x=0.35 * u, y=0 * u, z=0 * u, radius=radius)
    angle = np.linspace(0.0, 6 * np.pi, 97)
    write_table("helix.csv", x=0.02 * np.cos(angle), y=0.02 * np.sin(angle), z=0.015 * angle / (2 * np.pi))


if __name__ == "__main__":
    main()
