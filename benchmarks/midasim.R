# Times R's MIDASim for benchmarks/midasim.py, and prints "step seconds" lines.
# Arguments: template TSV, mode, and for the paper's design a TSV of group means and one of depths.
suppressMessages(library(MIDASim))
arguments <- commandArgs(trailingOnly = TRUE)
counts <- as.matrix(read.delim(arguments[1], row.names = 1, check.names = FALSE))
seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])
report <- function(step, time) cat(step, time, "\n")
set.seed(1)

report("fit", seconds({
  fitted <- MIDASim.setup(counts, mode = arguments[2])
  model <- MIDASim.modify(fitted)
}))
report("simulate", median(replicate(5, seconds(MIDASim(model)))))

if (length(arguments) > 2) {
  means <- as.matrix(read.table(arguments[3]))
  colnames(means) <- colnames(counts)
  depths <- scan(arguments[4], quiet = TRUE)
  group <- rep(seq_len(nrow(means)), each = length(depths) / nrow(means))
  by_group <- seconds(for (g in unique(group)) {
    MIDASim(MIDASim.modify(fitted, lib.size = depths[group == g], mean.rel.abund = means[g, ]))
  })
  by_sample <- seconds(
    MIDASim(MIDASim.modify(fitted, lib.size = depths, individual.rel.abund = means[group, ]))
  )
  report("design", min(by_group, by_sample))
}
