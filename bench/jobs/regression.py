"""Least squares, logistic regression and the decomposition, from data frame to table."""

import numpy as np

from ..job import OURS, Job, Python, R

SIZES = 1_000, 1_000_000
RIGHT = "a + b + c + d + cause + region"
LEVELS = {"cause": 4, "region": 8}


def sample(n):
    """Columns whose scales differ by twelve orders of magnitude, two of them nearly collinear."""
    rng = np.random.default_rng(0)
    z = rng.standard_normal((4, n))
    d = {"a": 2000 + 5 * z[0], "b": 1e-6 * z[1], "c": 1e6 * z[2], "d": z[0] + 1e-3 * z[3]}
    d |= {name: rng.integers(count, size=n) for name, count in LEVELS.items()}
    eta = 0.5 * z[0] - 0.3 * z[1] + 0.2 * z[2] + 0.3 * (d["cause"] == 1) - 0.1 * d["region"]
    late = np.arange(n) >= n // 2
    score = eta + 0.2 * late + rng.standard_normal(n)
    return d | {"score": score, "event": 1.0 * (rng.logistic(size=n) < eta), "late": late}


def as_frame(d):
    import pandas as pd

    return pd.DataFrame(d | {name: np.char.add("k", d[name].astype(str)) for name in LEVELS})


def as_periods(d):
    frame = as_frame(d)
    return frame[~frame.late], frame[frame.late]


R_FRAME = """
frame <- data.frame(a, b, c, d, score, event)
frame$cause <- paste0("k", cause); frame$region <- paste0("k", region)
before <- frame[late == 0, ]; after <- frame[late == 1, ]
"""
R_DECOMPOSE = f"""
fits <- lapply(list(before, after), function(part) lm(score ~ {RIGHT}, part, x = TRUE))
errors <- lapply(fits, vcov); shares <- lapply(fits, function(fit) colMeans(fit$x))
first <- coef(fits[[1]])
c(sum(first * (shares[[2]] - shares[[1]])), sum(shares[[2]] * (coef(fits[[2]]) - first)))
"""


def matrix(d):
    dummies = [d[name] == level for name, count in LEVELS.items() for level in range(1, count)]
    return np.column_stack([np.ones(d["a"].size), *(d[name] for name in "abcd"), *dummies])


def refined(x, y, logistic=False):
    """Newton's method, with QR for its steps and extended precision for its gradient."""
    wide, coefficients = x.astype(np.longdouble), np.zeros(x.shape[1], np.longdouble)
    for _ in range(8 if logistic else 3):
        mean = 1 / (1 + np.exp(-(wide @ coefficients))) if logistic else wide @ coefficients
        root = np.sqrt(mean * (1 - mean)).astype(float)[:, None] if logistic else 1.0
        r = np.linalg.qr(x * root, mode="r")
        coefficients += np.linalg.solve(r, np.linalg.solve(r.T, ((y - mean) @ wide).astype(float)))
    return coefficients.astype(float)


def right_parts(d):
    x, late = matrix(d), d["late"]
    first, second = (refined(x[rows], d["score"][rows]) for rows in (~late, late))
    before, after = (x[rows].astype(np.longdouble).mean(axis=0) for rows in (~late, late))
    return np.array([first @ (after - before), after @ (second - first)], float)


def ours(response, family):
    def run(frame):
        import fastsmooth as fs

        return fs.gam(f"{response} ~ {RIGHT}", frame, family).table["estimate"][list("abcd")]

    return Python(run, as_frame)


def statsmodels(response, model):
    def run(frame):
        import statsmodels.formula.api as smf

        fit = getattr(smf, model)(f"{response} ~ {RIGHT}", frame).fit(disp=False)
        return fit.params[list("abcd")] + 0 * fit.pvalues[list("abcd")]

    return Python(run, as_frame)


SPLINES = "score ~ bs(a, df=6) + bs(c, df=5) + cause"


def fitted_splines(library, frame):
    if library == OURS:
        import fastsmooth as fs

        model = fs.gam(SPLINES, frame)
        return model.table, model.fitted
    import statsmodels.formula.api as smf

    fit = smf.ols(SPLINES, frame).fit()
    return fit.pvalues, fit.fittedvalues


def our_parts(periods):
    import fastsmooth as fs

    change = fs.decompose(f"score ~ {RIGHT}", *periods)
    return change.mix, change.rate


def oaxaca_blinder(frame):
    import pandas as pd
    from statsmodels.stats.oaxaca import OaxacaBlinder

    x = pd.get_dummies(frame[["late", *"abcd", *LEVELS]], drop_first=True).to_numpy(float)
    mix, rate, both, _ = OaxacaBlinder(frame.score.to_numpy(), x, 0, False).three_fold().params
    return mix, rate + both


JOBS = [
    Job(
        "Regression",
        "Least squares, 15 columns",
        SIZES,
        sample,
        {
            OURS: ours("score", "gaussian"),
            "statsmodels": statsmodels("score", "ols"),
            "R": R(f"coef(summary(lm(score ~ {RIGHT}, frame)))[2:5, 1]", R_FRAME),
        },
        lambda d: refined(matrix(d), d["score"])[1:5],
    ),
    Job(
        "Regression",
        "Least squares on two B-spline bases and a factor",
        SIZES,
        sample,
        {
            OURS: Python(lambda frame: fitted_splines(OURS, frame)[1], as_frame),
            "statsmodels": Python(lambda frame: fitted_splines("statsmodels", frame)[1], as_frame),
            "R": R(
                f"fit <- lm({SPLINES}, frame); summary(fit); fitted(fit)",
                f"library(splines); {R_FRAME}",
            ),
        },
        lambda d: fitted_splines("statsmodels", as_frame(d))[1],
    ),
    Job(
        "Regression",
        "Logistic regression, 15 columns",
        SIZES,
        sample,
        {
            OURS: ours("event", "binomial"),
            "statsmodels": statsmodels("event", "logit"),
            "R": R(f"coef(summary(glm(event ~ {RIGHT}, binomial, frame)))[2:5, 1]", R_FRAME),
        },
        lambda d: refined(matrix(d), d["event"], logistic=True)[1:5],
    ),
    Job(
        "Regression",
        "Decomposition, 15 columns",
        SIZES,
        sample,
        {
            OURS: Python(our_parts, as_periods),
            "statsmodels": Python(oaxaca_blinder, as_frame),
            "R": R(R_DECOMPOSE, R_FRAME),
        },
        right_parts,
    ),
]
