module keelson.dev/bench/review_load

go 1.19
