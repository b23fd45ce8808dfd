# An example of a user's command: ZicoSeq, from the package GUniFrac.
# Arguments: counts, metadata, output, covariates (comma-separated), seed.
arguments <- commandArgs(trailingOnly = TRUE)
counts <- read.delim(arguments[1], row.names = 1, check.names = FALSE)
metadata <- read.delim(arguments[2], row.names = 1)
covariates <- strsplit(arguments[4], ",")[[1]]
set.seed(as.integer(arguments[5]))

fit <- GUniFrac::ZicoSeq(
  meta.dat = metadata,
  feature.dat = t(counts),
  grp.name = "X1",
  adj.name = if (length(covariates)) covariates,
  feature.dat.type = "count",
  verbose = FALSE
)

# Every taxon gets a row. One that the method left out gets a missing p.
taxa <- colnames(counts)
result <- data.frame(taxon = taxa, p = unname(fit$p.raw[taxa]), q = unname(fit$p.adj.fdr[taxa]))
write.table(result, arguments[3], sep = "\t", row.names = FALSE, qmethod = "double")
