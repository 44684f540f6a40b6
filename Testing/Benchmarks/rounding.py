"""How far another device's field lies from the CPU's, on the referee's abdomens.

With no GPU, the other run's k-space is changed by a millionth, so that it rounds differently throughout.
"""

from dataclasses import replace

import numpy as np

from CMetaINRLib import estimate, read_contours, read_scan, read_volume

from .measuring import print_header, print_row
from .referee import parser_with_referee, referee_of


def main() -> None:
    parser = parser_with_referee(__doc__)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    referee, random, rows = referee_of(arguments), np.random.default_rng(0), []
    for case in map(referee.case, referee.abdomens()[::2]):
        prior, scan = read_volume(case / "prior.nrrd"), read_scan(case / "kspace.mrd")
        here = estimate(prior, scan, read_contours(case / "labels.nrrd", prior), device="cpu")
        if arguments.device == "cpu":
            scan = replace(scan, data=scan.data * (1 + 1e-6 * random.standard_normal(scan.data.shape, np.float32)))
        apart = np.linalg.norm(
            estimate(prior, scan, device=arguments.device).field.vectors - here.field.vectors, axis=-1
        )
        rows.append([apart[here.contours.layers[0] > 0].mean(), apart.mean()])
    print_header(["Mean distance (mm)", "In the organs", "Everywhere"])
    print_row("Over all cases", *np.mean(rows, 0).tolist())
    print_row("The worst case", *np.max(rows, 0).tolist())


if __name__ == "__main__":
    main()
