"""Writes the delimited samples: python make.py

Needs numpy and pandas.
"""

import os

import numpy as np
import pandas as pd

os.chdir(os.path.dirname(os.path.abspath(__file__)))

TABLE = np.array([[1.5, -2.25, 3000.125], [4, 0.001, 6.75]])
NAMED = pd.DataFrame(TABLE, columns=["width", "height, in m", "mass"])

np.savetxt("savetxt.txt", TABLE)
np.savetxt("savetxt_header.csv", TABLE, "%10.4f", ",", header="x,y,z", footer="end")
np.savetxt("savetxt_complex.txt", [1 + 2j, -0.5 - 1j])
pd.DataFrame(TABLE).to_csv("pandas.csv")
NAMED.to_csv("pandas_named.tsv", sep="\t", index=False)
NAMED.mask(NAMED < 0).to_csv("pandas_missing.csv", index=False)

# As a spreadsheet saves it where the comma is the decimal mark.
with open("spreadsheet.csv", "w", encoding="utf-8-sig", newline="\r\n") as file:
    file.write("Messwerte;;\n;;\n")
    NAMED.to_csv(file, sep=";", decimal=",", index=False, lineterminator="\n")
    file.write(";;\n")
