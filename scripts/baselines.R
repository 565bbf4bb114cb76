# For bench.py: the bias report's split in R. It reads the ratings and writes nothing.
ratings <- as.data.frame(data.table::fread(commandArgs(TRUE)[1]))

draw <- function(rows, share) {
  suppressWarnings(set.seed(1, sample.kind = "Rounding"))
  picked <- caret::createDataPartition(rows$rating, p = share, list = FALSE)
  list(rest = rows[-picked, ], picked = rows[picked, ])
}
seen <- function(parts) {
  parts$picked$user_id %in% parts$rest$user_id & parts$picked$item_id %in% parts$rest$item_id
}

first <- draw(ratings, 0.1)
usable <- seen(first)
second <- draw(rbind(first$rest, first$picked[!usable, ]), 0.2)
cat(nrow(second$rest), nrow(second$picked[seen(second), ]), nrow(first$picked[usable, ]), "\n")
