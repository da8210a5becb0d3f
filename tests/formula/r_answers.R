# Writes r_answers.json, which test_against_r.py compares with. Run it from this folder: Rscript r_answers.R
library(splines)
invisible(Sys.setlocale("LC_COLLATE", "C.UTF-8"))
icuSetCollate(locale = "en_US")
set.seed(1)
n <- 12
data <- data.frame(
  y = 1:n, x = round(runif(n, 0.5, 9.5), 1), z = round(rnorm(n), 1), k = rep(c(10, 2, 1), 4),
  a = rep(c("b", "B", "a"), each = 4), b = rep(c("u", "v"), 6), flag = rep(c(TRUE, FALSE, FALSE, TRUE), 3),
  `odd name` = c(3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8), check.names = FALSE
)
gappy <- data.frame(
  p = rep(c(TRUE, FALSE, NA), 3), q = rep(c(TRUE, FALSE, NA), each = 3), x = c(-3.5, -1, 0, 1, 2, 2.5, 1e5, NA, 5),
  a = c("u", "v", NA, "u", "w", "v", "u", NA, "w")
)

formulas <- c(
  "y ~ 1", "y ~ .", "y ~ . - a - x + x", "log(y) ~ b:z + .", "y ~ a*b", "y ~ a:b", "y ~ a:b - 1", "y ~ 0 + a*b",
  "y ~ -1 + x + a + b", "y ~ x:a", "y ~ x + x:a", "y ~ a + x:a", "y ~ 0 + x:a + b", "y ~ 0 + x + x:a", "y ~ b:a + a",
  "y ~ a - 1 + 1", "y ~ a - 0", "y ~ a - (b - 1)", "y ~ a/x", "y ~ a/b/x", "y ~ (a + b)/x", "y ~ a/(x + b)",
  "y ~ x %in% a", "y ~ b + (x + z) %in% (a + b)", "y ~ (x + z + a + b)^2", "y ~ (x + z + k + b)^3 - x:z",
  "y ~ (a + b - 1)^2", "y ~ a*b*x - a:b", "y ~ x:z + x:a", "y ~ x:z:a + x:z:b", "y ~ (x + z):(a + b)", "y ~ x*x",
  "y ~ x*b/z", "y ~ x + x:y", "y ~ flag*x", "y ~ 0 + flag", "y ~ I(x>5):a", "y ~ (x > 5) + z", "y ~ !flag",
  "y ~ (x > 5):z", "y ~ `odd name`*b + log(`odd name`)", "y ~ factor(k) + as.factor(flag)", "y ~ factor(k/3)",
  "y ~ factor(k*1e4)", "y ~ factor(k, levels=c(10,1,2))", "y ~ factor(`odd name`, 9:1)",
  "y ~ factor(a, levels=c('a','b','B'), labels=c('p','q','p'))", "y ~ relevel(factor(k), ref='10')",
  "y ~ relevel(factor(k), ref=2)", "y ~ relevel(factor(a), 'b')*x", "y ~ relevel(cut(x, c(0,5,10)), '(5,10]')",
  "y ~ cut(x, c(0,3,6,Inf))", "y ~ 0 + cut(z, breaks=c(-Inf,0,Inf), right=FALSE)",
  "y ~ cut(k, c(1,2,10), include.lowest=TRUE, labels=c('low','high'))", "y ~ ns(x, Boundary.knots=c(1,9))",
  "y ~ ns(x, knots=5, Boundary.knots=c(0,10))*b", "y ~ ns(x, knots=c(6,4), Boundary.knots=c(3,7))",
  "y ~ ns(x, knots=2:8, Boundary.knots=c(1,9))", "y ~ ns(z, knots=c(-0.5,0,0.1), Boundary.knots=c(-1,1))",
  "y ~ I(x^2) + I(-x^2/3) + pmin(pmax(x-2,0),4) + offset(log(k))", "y ~ I(k %in% c(1,2)) + I(k%%2)"
)

expressions <- c(
  "p&q", "p|q", "!p", "p&q|!p", "!p==q", "p+q", "-p", "x&p", "is.na(x)", "!is.na(a)&x>0", "x>=1", "x!=0", "p==TRUE",
  "a=='u'", "'v'!=a", "a<'v'", "a=='absent'", "a==a", "a%in%c('u','w')", "x%in%-1:2", "!x%in%c(1:2,5)", "p%in%TRUE",
  "factor(x)==1", "factor(x)%in%c(1,2)", "x%%2", "x%% -2", "x%%0", "-x%%3", "1/x", "-x^2", "2^-x", "x**3", "x^0",
  "2^x^2", "x^0.5", "x-1-2", "x/2*3", "log(x)", "log2(x)", "log10(x)", "log1p(x)", "exp(x)", "sqrt(x)", "abs(x)",
  "pmin(x,1,p)", "pmax(0,x)", "x*100000+.5e-3+0.0001+123456+1e15+1.50", "x<Inf", "factor(x)", "factor(p)",
  "factor(x>1)", "factor(a,c('w','u'))", "factor(x,levels=c('1','2.5'))", "factor(x,-1:2,c(0,0,1,1))",
  "factor(a,c('u','a\"b\\\\c'))", "cut(x,c(-1,1,5))", "cut(x,c(-1,1,5),right=FALSE)",
  "cut(x,c(-1,1,5),include.lowest=TRUE)", "cut(x,c(-1,1,5),include.lowest=TRUE,right=FALSE)", "cut(x,c(0,10,Inf))",
  "cut(x,c(-Inf,0))", "cut(x,c(-Inf,0.001234,1000,12345,Inf))", "cut(x,c(0,1000,1001))", "cut(x,c(0,12345),dig.lab=5)",
  "cut(x,c(5,0,1))", "cut(x,0:3,c('a','b','a'))", "cut(x,c(1,1.00000000000001,2))"
)

model <- function(text) {
  matrix <- model.matrix(as.formula(text), data)
  list(
    names = I(colnames(matrix)), assign = I(attr(matrix, "assign")),
    labels = I(attr(terms(as.formula(text), data = data), "term.labels")),
    # One weighted sum a column keeps the file small, and still depends on every row.
    sums = I(unname(drop(sqrt(1:n + 1) %*% matrix)))
  )
}

value <- function(text) {
  result <- suppressWarnings(eval(str2lang(text), gappy))
  shown <- if (is.factor(result)) as.character(result) else sprintf("%.17g", as.numeric(result))
  list(text = deparse1(str2lang(text)), logical = is.logical(result), levels = I(as.character(levels(result))),
       values = I(shown))
}

json <- function(x) jsonlite::toJSON(x, auto_unbox = TRUE, digits = NA, na = "null", dataframe = "columns")
entries <- function(texts, answer) {
  paste0("{\n", paste0(sapply(texts, json), ":", sapply(texts, function(t) json(answer(t))), collapse = ",\n"), "}")
}
writeLines(sprintf(
  '{"data":%s,\n"gappy":%s,\n"models":%s,\n"expressions":%s}',
  json(data), json(gappy), entries(formulas, model), entries(expressions, value)
), "r_answers.json")
