"""Crossed groups against lme4's lmer, which needs R with lme4 and an optimised BLAS."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import pacbayes as pb
from table import Rival
from timing import Seconds

RATINGS = Path(__file__).resolve().parents[2] / "shared" / "data" / "groups" / "insteval.csv"
FORMULA = "y ~ service + (1 | s) + (1 | d) + (1 | dept)"
# It prints the seconds of the fit alone and the noise variance. A small fit first warms R up.
LMER = f"""
suppressMessages(library(lme4))
ratings <- read.csv(commandArgs(TRUE)[1])
for (name in c("s", "d", "dept")) ratings[[name]] <- factor(ratings[[name]])
invisible(lmer(Yield ~ (1 | Batch), Dyestuff))
seconds <- system.time(fit <- lmer({FORMULA}, ratings))[["elapsed"]]
cat(seconds, sigma(fit)^2)
"""


@pytest.mark.skipif(not (shutil.which("Rscript") and RATINGS.exists()), reason="needs R and data")
def test_insteval_against_lmer(race, tmp_path):
    frame, script, model = pd.read_csv(RATINGS), tmp_path / "lmer.R", pb.AdditiveRegressor(FORMULA)
    script.write_text(LMER)

    def lmer():
        seconds, noise = map(float, subprocess.check_output(["Rscript", script, RATINGS]).split())
        assert model.noise_variance_ == pytest.approx(noise, rel=1e-5)
        return Seconds(seconds)

    race("Crossed groups, insteval", lambda: model.fit(frame), Rival("lmer", lmer, 10), rounds=2)
