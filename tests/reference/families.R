# Writes families.json: unpenalised fits by glm and MASS::glm.nb, for each family and link.
#   Rscript tests/reference/families.R > tests/reference/families.json
suppressMessages(library(mgcv))
set.seed(1)
n <- 60
d <- data.frame(x = round(runif(n), 3), g = rep(c("a", "b", "c"), n / 3), w = rep(1:4, n / 4))
mean <- 4 + 5 * d$x + 2 * (d$g == "b")
d$gaussian <- round(mean + rnorm(n) / sqrt(d$w), 3)
d$binomial <- rbinom(n, 10 * d$w, mean / 20) / (10 * d$w)
d$poisson <- rpois(n, mean)
d$nb <- rnbinom(n, mu = mean, size = 4)
d$gamma <- round(rgamma(n, 5, 5 / mean), 3)
d$tweedie <- round(rgamma(n, 2 * rpois(n, sqrt(mean)), 2 / sqrt(mean)), 3)

tight <- glm.control(epsilon = 1e-15, maxit = 500)
describe <- function(fit) {
  found <- summary(fit)
  list(
    estimate = unname(coef(fit)), se = unname(found$coefficients[, 2]),
    p_value = unname(found$coefficients[, 4]), deviance = deviance(fit),
    null_deviance = fit$null.deviance, dispersion = found$dispersion, aic = AIC(fit),
    pearson = unname(residuals(fit, "pearson")[1:5]),
    deviance_residuals = unname(residuals(fit)[1:5]), theta = fit$theta
  )
}
# A second run takes the standard errors from the weights of the converged fit.
twice <- function(response, family, prior = d$w) {
  d$prior <- prior
  fit <- function(start) {
    glm(reformulate(c("x", "g"), response), family, d, prior, start = start, control = tight)
  }
  describe(fit(coef(fit(c(family$linkfun(mean(d[[response]])), 0, 0, 0)))))
}
fits <- list()
powers <- c(log = 0, identity = 1, inverse = -1, sqrt = 0.5)
for (name in names(powers)) {
  link <- make.link(name)
  fits[[paste("gaussian", name)]] <- twice("gaussian", gaussian(link))
  fits[[paste("poisson", name)]] <- twice("poisson", poisson(link))
  fits[[paste("gamma", name)]] <- twice("gamma", Gamma(link))
  fits[[paste("tweedie", name, "given")]] <- twice("tweedie", statmod::tweedie(1.4, powers[name]))
  fits[[paste("nb", name, "given")]] <- twice("nb", MASS::negative.binomial(3, link))
  free <- suppressWarnings(do.call(MASS::glm.nb, list(
    nb ~ x + g, d, d$w, start = c(link$linkfun(7), 0, 0, 0), control = tight, link = name
  )))
  fits[[paste("nb", name)]] <- describe(free)
}
for (name in c("logit", "probit", "cloglog", "log", "identity")) {
  fits[[paste("binomial", name)]] <- twice("binomial", binomial(make.link(name)), 10 * d$w)
}
fits[["poisson log estimate"]] <- twice("poisson", quasipoisson())
fits[["binomial logit estimate"]] <- twice("binomial", quasibinomial(), 10 * d$w)

small <- MASS::glm.nb(nb ~ g, d, control = tight)
others <- list(
  nb_ratio = anova(small, update(small, . ~ . + x))[2, "LR stat."],
  gamma_f = anova(glm(gamma ~ g, Gamma("log"), d, control = tight),
    glm(gamma ~ g + x, Gamma("log"), d, control = tight), test = "F")[2, "Pr(>F)"],
  tweedie_power = gam(tweedie ~ x + g, tw(), d, method = "ML")$family$getTheta(TRUE),
  tweedie_density = ldTweedie(d$tweedie, mean, p = 1.4, phi = 0.8)[, 1],
  tweedie_mean = mean
)
cat(jsonlite::toJSON(list(data = d, fits = fits, others = others),
  dataframe = "columns", digits = 12, auto_unbox = TRUE, na = "null", null = "null"), "\n")
