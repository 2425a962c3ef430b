# The R peers, on the files that race.py writes. Usage: Rscript contenders.R NAME FOLDER
args <- commandArgs(TRUE)
name <- args[1]
at <- function(file) file.path(args[2], file)
spec <- jsonlite::fromJSON(at("spec.json"))
n <- spec$shape[1]
p <- spec$shape[2]
s <- spec$settings
y <- drop(matrix(readBin(at("y.bin"), "double", n * spec$responses), n))
X <- if (spec$sparse) {
  as(Matrix::readMM(at("X.mtx")), "CsparseMatrix")
} else {
  matrix(readBin(at("X.bin"), "double", n * p), n, p)
}
fold <- (seq_len(n) - 1) %% spec$folds + 1

job <- switch(name,
  glmnet = {
    suppressMessages(library(glmnet))
    doParallel::registerDoParallel(2)
    type <- if (n > p) "covariance" else "naive"
    family <- if (is.null(s$family)) "gaussian" else s$family
    if (family == "cox") y <- survival::Surv(y[, 1], y[, 2])
    if (isTRUE(s$levels)) X <- do.call(cbind, lapply(seq_len(p), function(j) {
      Matrix::sparseMatrix(seq_len(n), X[, j] + 1, x = 1)
    }))
    function() {
      risk <- cv.glmnet(X, y, family = family, lambda = s$lams / (2 * n), foldid = fold,
                        parallel = TRUE, type.gaussian = type, standardize = !isTRUE(s$levels),
                        cox.ties = "efron")$cvm
      if (family == "cox") risk[1] - min(risk) else min(risk)
    }
  },
  cv.glmnet = {  # with its own penalties, for real_tables.py
    suppressMessages(library(glmnet))
    doParallel::registerDoParallel(s$workers)
    if (s$family == "cox") y <- survival::Surv(y[, 1], y[, 2])
    least_risk <- function(alpha) {
      min(cv.glmnet(X, y, family = s$family, alpha = alpha, foldid = s$fold + 1,
                    parallel = s$workers > 1, cox.ties = "efron")$cvm)
    }
    function() min(vapply(s$alphas, least_risk, 0))
  },
  quantreg = function() {  # by interior points, one penalty at a time and two folds at once
    Z <- cbind(1, scale(X))
    held_out <- function(k) sapply(s$lams, function(lam) {
      train <- fold != k  # every row, where k is 0
      fit <- quantreg::rq.fit.lasso(Z[train, ], y[train], s$level, c(0, rep(lam * mean(train), p)))
      errors <- y[!train] - Z[!train, ] %*% fit$coefficients
      sum(2 * errors * (s$level - (errors < 0)))
    })
    min(Reduce(`+`, parallel::mclapply(0:spec$folds, held_out, mc.cores = 2))) / n
  },
  leaps = function() {
    sum(summary(leaps::regsubsets(X, y, nvmax = s$size, really.big = TRUE))$rss)
  },
  pls = function() {
    fit <- if (spec$task == "pls") pls::plsr else pls::pcr
    min(fit(y ~ X, s$components, scale = TRUE, validation = "CV",
            segments = split(seq_len(n), fold))$validation$PRESS) / n
  }
)
if (name == "pls") suppressMessages(library(pls))

times <- c()
while (length(times) < 5 && sum(times) < 20) {
  times <- c(times, system.time(figure <- job())[["elapsed"]])
}
cat(jsonlite::toJSON(list(seconds = min(times), figure = figure), auto_unbox = TRUE, digits = 12), "\n")
