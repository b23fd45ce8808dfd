# Rscript methods.R FOLDER FDR METHOD...
# Runs the originals on FOLDER's counts.tsv and metadata.tsv, and writes FOLDER/METHOD.tsv.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
fdr <- as.numeric(arguments[2])
counts <- as.matrix(read.delim(file.path(folder, "counts.tsv"), row.names = 1))
metadata <- read.delim(file.path(folder, "metadata.tsv"), row.names = 1)

result <- function(p, q, permutations = NA) {
  data.frame(p = as.vector(p), q = as.vector(q), permutations = permutations)
}

originals <- list(
  ancombc = list("ANCOMBC", function() {
    fit <- ANCOMBC::ancombc(t(counts), meta_data = metadata, formula = "X1 + X2",
      p_adj_method = "BH", prv_cut = 0, alpha = fdr, verbose = FALSE)$res
    result(fit$p_val$X1, fit$q_val$X1)
  }),
  ancombc2 = list("ANCOMBC", function() {
    fit <- ANCOMBC::ancombc2(t(counts), meta_data = metadata, fix_formula = "X1 + X2",
      p_adj_method = "BH", prv_cut = 0, alpha = fdr, verbose = FALSE)$res
    result(fit$p_X1, fit$q_X1)
  }),
  ldm = list("LDM", function() {
    fit <- LDM::ldm(counts | X2 ~ X1, data = metadata, fdr.nominal = fdr, seed = 1,
      n.cores = 1, verbose = FALSE)
    result(fit$p.otu.omni, fit$q.otu.omni, fit$n.perm.completed)
  }),
  `ldm-clr` = list("LDM", function() {
    logs <- log(counts + 0.5)
    clr <<- logs - rowMeans(logs) # ldm() looks its table up among the globals
    fit <- LDM::ldm(clr | X2 ~ X1, data = metadata, dist = 1 - diag(nrow(clr)),
      comp.anal = TRUE, freq.scale.only = TRUE, scale.otu.table = FALSE, fdr.nominal = fdr,
      seed = 1, n.cores = 1, verbose = FALSE)
    result(fit$p.otu.freq, fit$q.otu.freq, fit$n.perm.completed)
  }),
  `linda-0.2` = list("LinDA", function() {
    fit <- LinDA::linda(t(counts), metadata, formula = "~X1+X2", alpha = fdr)$output$X1
    result(fit$pvalue, fit$padj)
  }),
  locom = list("LOCOM", function() {
    fit <- LOCOM::locom(counts, Y = metadata$X1, C = metadata$X2, fdr.nominal = fdr, seed = 1,
      n.cores = 1, verbose = FALSE)
    result(fit$p.otu, fit$q.otu, fit$n.perm.completed)
  }),
  zinq = list("ZINQ", function() {
    p <- apply(counts / rowSums(counts), 2, function(y) {
      # ZINQ stops on a taxon that it cannot test.
      tryCatch(
        ZINQ::ZINQ_combination(
          ZINQ::ZINQ_tests(y ~ X1 + X2, y ~ X1 + X2, C = "X1", data = cbind(metadata, y = y))
        ),
        error = function(condition) NA
      )
    })
    result(p, p.adjust(p, "BH"))
  })
)

for (method in arguments[-(1:2)]) {
  suppressMessages(loadNamespace(originals[[method]][[1]]))
  set.seed(1)
  time <- system.time(table <- suppressMessages(suppressWarnings(originals[[method]][[2]]())))
  table$seconds <- time[["user.self"]] + time[["sys.self"]]
  write.table(table, file.path(folder, paste0(method, ".tsv")), sep = "\t", row.names = FALSE)
}
