# Prints the figures of mgcv that examples/road_deaths.py and examples/chick_growth.py quote.
#   Rscript tests/reference/examples.R
suppressMessages(library(mgcv))
roads <- data.frame(Seatbelts, month = as.vector(cycle(Seatbelts)), year = as.vector(time(Seatbelts)))
fit <- gam(DriversKilled ~ s(year) + s(month, bs = "cc", k = 12) + law, nb(), roads,
  method = "REML", knots = list(month = c(0.5, 12.5)))
print(round(c(summary(fit)$p.table["law", 1:2], summary(fit)$edf, theta = fit$family$getTheta(TRUE),
  explained = summary(fit)$dev.expl), 3))

chicks <- transform(ChickWeight, Chick = factor(Chick, ordered = FALSE))
fit <- gam(log(weight) ~ Diet + s(Time, by = Diet) + s(Chick, bs = "re") + s(Chick, Time, bs = "re"),
  data = chicks, method = "REML")
rows <- predict(fit, data.frame(Time = 21, Diet = c("3", "1"), Chick = "1"), "lpmatrix")
gap <- rows[1, ] - rows[2, ]
print(round(c(sd = sqrt(fit$sig2 * sapply(fit$smooth[5:6], `[[`, "S.scale") / fit$sp[5:6]),
  sigma = sqrt(fit$sig2), gap = sum(gap * coef(fit)), se = sqrt(gap %*% vcov(fit) %*% gap)), 4))
