// A straight trunk that forks into two fingers, each a quarter circle of radius 0.1.
Point(1) = {0, 0, 0};
Point(2) = {0.3, 0, 0};
Point(3) = {0.4, 0.1, 0};
Point(4) = {0.4, -0.1, 0};
Point(5) = {0.3, 0.1, 0};
Point(6) = {0.3, -0.1, 0};
Line(1) = {1, 2};
Circle(2) = {2, 5, 3};
Circle(3) = {2, 6, 4};
Transfinite Curve{1} = 4;
Transfinite Curve{2, 3} = 13;

Physical Curve("trunk") = {1};
Physical Curve("left") = {2};
Physical Curve("right") = {3};
Physical Point("base") = {1};
Physical Point("fork") = {2};
Physical Point("left_tip") = {3};
Physical Point("right_tip") = {4};
