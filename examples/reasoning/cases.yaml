# Invented problems, with model-labelled solutions. Only what follows #### is compared.
- Id: R-01
  question: A library has 148 novels and buys 67 more. How many novels does it have now?
  solution: |
    148 + 67 = 215.
    #### 215
  Tags: [one step]
- Id: R-02
  question: A crate holds 24 bottles. How many bottles are in 75 such crates?
  solution: |
    24 * 75 = 1,800.
    #### 1,800
  Tags: [one step]
- Id: R-03
  question: A tank holds 900 litres, and 365 are drained. How many litres are left?
  solution: |
    900 - 365 = 535.
    #### 535
  Tags: [one step]
- Id: R-04
  question: A bill of $94 is split equally among 4 friends. How many dollars does one of them pay?
  solution: |
    94 / 4 = 23.5.
    #### 23.5
  Tags: [one step]
- Id: R-05
  question: A ticket costs $14. What do 12 tickets cost, in dollars, at that price each?
  solution: |
    14 * 12 = 168.
    #### 168
  Tags: [one step]
- Id: R-06
  question: A baker fills 9 trays with 16 rolls each and sells 117 rolls. How many are left?
  solution: |
    9 * 16 = 144, and 144 - 117 = 27.
    #### 27
  Tags: [several steps]
- Id: R-07
  question: A coat costs $80. Its price is cut by 25%, and then 10% tax is added. What does it cost in dollars?
  solution: |
    80 * 0.75 = 60, and 60 * 1.1 = 66.
    #### 66
  Tags: [several steps]
- Id: R-08
  question: A train runs for 2 hours at 90 km/h and for half an hour at 60 km/h. How many km does it cover?
  solution: |
    2 * 90 = 180, 0.5 * 60 = 30, and 180 + 30 = 210.
    #### 210
  Tags: [several steps]
- Id: R-09
  question: A pen and a notebook cost $5.50 together. The notebook costs $4 more than the pen. What does the pen cost, in dollars?
  solution: |
    Two pens cost 5.50 - 4 = 1.50, so one costs 0.75.
    #### 0.75
  Tags: [several steps]
- Id: R-10
  question: A straight fence is 36 m long, with a post every 3 m and at both ends. How many posts are there?
  solution: |
    There are 36 / 3 = 12 gaps, and one post more than gaps.
    #### 13
  Tags: [several steps]
- Id: R-11
  question: One pump fills a pool in 6 hours, and another in 3. How many hours do they take together?
  solution: |
    Together they fill 1/6 + 1/3 = 1/2 of it in an hour.
    #### 2
  Tags: [several steps]
- Id: R-12
  question: At dusk it is 4 degrees. It then gets 2 degrees colder each hour for 7 hours. What is the temperature then?
  solution: |
    2 * 7 = 14, and 4 - 14 = -10.
    #### -10
  Tags: [several steps]
