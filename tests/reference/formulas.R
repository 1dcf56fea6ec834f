# Writes formulas.json: random formulas, with what lm makes of each, for tests/models/test_formula.py.
#   Rscript tests/reference/formulas.R 400 > tests/reference/formulas.json
library(splines)
set.seed(1)
n <- 90
data <- data.frame(
  x = round(runif(n, 1, 60), 2), z = round(rnorm(n), 2), u = round(runif(n, 1, 3), 2),
  k = sample(1:4, n, TRUE), a = sample(c("p", "q", "r"), n, TRUE), g = sample(c("m", "f"), n, TRUE),
  b = runif(n) > 0.5, y = round(rnorm(n, 5), 2)
)
plain <- c("x", "z", "u", "k", "a", "g", "b")
built <- c(
  "factor(k)", "log(x)", "log(u, 2)", "sqrt(u)", "exp(b)", "abs(z)", "I(u^2)", "I(-z^2)", "I(x / u)",
  "I(x > 30)", "I((x > 20) + (x > 40))", "I((x > 20) * (z > 0))", "I((x > 20) - b)", "I(-b)",
  "I(b * z)", "I(x > 20 & z < 0 | b)", "I((b & z > 0) == (u > 2))", "I((b | z > 0) + k)",
  "I(k - 1 & b)", "I(log(z + 1.5) > 0)", "I(sqrt(z + 1.5) < 1 & b)", "I(a == 'p')", "I(a != \"q\")",
  "I(u / max(u))", "I(2^k)", "poly(u, 2)", "poly(z, 2, raw=TRUE)", "ns(x, knots=c(30))",
  "bs(u, knots=c(2), degree=1)", "cut(x, c(0, 20, 40, 60))", "cut(u, c(1, 2, 4), right=FALSE)",
  "factor(a, c('r', 'p', 'q'))"
)
one <- function(choices, ...) choices[sample(length(choices), 1, ...)]

# Brackets are put at random, so that the operators' precedence decides the rest.
terms_from <- function(pool, depth) {
  if (depth == 0 || runif(1) < 0.2) return(one(pool))
  operator <- one(c("+", "-", "*", ":", "/", "%in%", "^"), prob = c(7, 2, 3, 5, 2, 2, 1))
  left <- terms_from(pool, depth - 1)
  if (operator == "^") return(sprintf("(%s)^%d", left, one(2:3)))
  text <- paste(left, operator, terms_from(pool, depth - 1))
  if (runif(1) < 0.15) text <- sprintf(one(c("%s - 1", "0 + %s", "%s + 1", "-1 + %s", "%s - 0")), text)
  if (runif(1) < 0.4) sprintf("(%s)", text) else text
}

cases <- list()
while (length(cases) < as.integer(commandArgs(TRUE)[1])) {
  pool <- c(sample(plain, 3), sample(built, one(0:2)))
  right <- terms_from(pool, one(1:3))
  right <- sprintf(one(c("%s", "%s + offset(u)", ". + %s", "0 + %s"), prob = c(12, 1, 1, 3)), right)
  text <- paste(one(c("y", "log(y)", "y / u", "y - z"), prob = c(12, 1, 1, 1)), "~", right)
  # R drops the rows where a variable is undefined, even if no term is left that has it.
  formula <- terms(as.formula(text), data = data)
  fit <- tryCatch(suppressWarnings(lm(formula, data)), error = function(error) NULL)
  if (is.null(fit) || !fit$rank || length(coef(fit)) > 50) next
  variables <- rownames(attr(formula, "factors"))
  if (length(variables)) variables <- variables[rowSums(attr(formula, "factors")) > 0]
  if (nobs(fit) < n && length(unique(grep("1.5", variables, value = TRUE))) < sum(grepl("1.5", pool))) next
  cases[[length(cases) + 1]] <- list(
    formula = text, rows = nobs(fit), columns = length(coef(fit)), rank = fit$rank,
    deviance = signif(deviance(fit), 10), fitted = signif(unname(fitted(fit))[1:4], 10)
  )
}
lines <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = NA)
cat('{"data": ', jsonlite::toJSON(as.list(data)), ',\n"cases": [\n', sep = "")
cat(paste(lines, collapse = ",\n"), "\n]}\n", sep = "")
