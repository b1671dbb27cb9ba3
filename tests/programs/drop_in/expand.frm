* Spreads thousands of terms over the workers and collects them into one polynomial.
Symbols a, b, c, d, x;
Local F = (a + b + c + d + x)^14;
.sort
id a = 2 - x;
id b = x^2;
id c = 3;
id d = -1;
Print +s;
.end
