"""Time `Matrix.svd` of a corpus's PPMI matrix beside SciPy's and scikit-learn's.

python benchmarks/svd.py CORPUS.txt [--dimensions 100] [--min-count 5]
"""

import argparse
import time
from pathlib import Path

from scipy.sparse.linalg import svds
from sklearn.utils.extmath import randomized_svd

import coocdb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path, help="a text file with a document on each line")
    parser.add_argument("--dimensions", type=int, default=100)
    parser.add_argument("--min-count", type=int, default=5)
    arguments = parser.parse_args()
    with coocdb.open() as store:
        store.add_files([arguments.corpus], split="lines")
        matrix = store.matrix(values="ppmi", min_count=arguments.min_count)
    csr, k = matrix.csr, arguments.dimensions
    solvers = {
        "coocdb": lambda: matrix.svd(k).singular_values,
        "SciPy svds, ARPACK": lambda: svds(csr, k, rng=0)[1],
        "SciPy svds, PROPACK": lambda: svds(csr, k, solver="propack", rng=0)[1],
        "scikit-learn, 5 iterations": lambda: randomized_svd(csr, k, n_iter=5, random_state=0)[1],
    }
    times, energies = {}, {}
    for name, solve in solvers.items():
        started = time.perf_counter()
        energies[name] = (solve() ** 2).sum()
        times[name] = time.perf_counter() - started
    print(f"{matrix}, k = {k}\n\n{'':28}{'time':>9}{'ratio':>8}{'share of exact Σσ²':>20}")
    for name, taken in times.items():
        share = energies[name] / energies["SciPy svds, ARPACK"]
        print(f"{name:28}{taken:7.2f} s{taken / times['coocdb']:8.1f}{share:20.2%}")


if __name__ == "__main__":
    main()
