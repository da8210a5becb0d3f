# Rscript lme4.R JOBS.json: fits each job's pooled table, and prints its deviance, estimates and seconds as JSON.
suppressMessages(library(lme4))
fit <- function(job) {
  d <- read.csv(job$table)
  f <- as.formula(job$formula)
  seconds <- system.time(m <- suppressMessages(suppressWarnings(
    if (job$family == "gaussian") lmer(f, d, REML = !job$ml) else glmer(f, d, job$family, nAGQ = job$nodes)
  )))[["elapsed"]]
  deviance <- -2 * as.numeric(logLik(m))
  # Under quadrature lme4 leaves out the saturated model's likelihood.
  if (job$nodes > 1 && job$family == "poisson") deviance <- deviance - 2 * sum(dpois(getME(m, "y"), getME(m, "y"), TRUE))
  list(deviance = deviance, estimates = I(unname(fixef(m))), seconds = seconds)
}
jobs <- jsonlite::read_json(commandArgs(TRUE))
cat(jsonlite::toJSON(lapply(jobs, function(job) tryCatch(fit(job), error = function(e) list(error = conditionMessage(e)))),
                     auto_unbox = TRUE, digits = NA))
