# Invented invoices, with model-labelled expectations.
- Id: X-01
  UserMessage: |
    Company: Birchway Press
    Printing of 200 flyers. Total: $84.50, due 2027-03-15. Questions to accounts@birchway.example
  ExpectedTotal: 84.50
  ExpectedDueDate: 2027-03-15
  ExpectedServices: [printing]
  ExpectedSender: { company: Birchway Press, email: accounts@birchway.example }
- Id: X-02
  UserMessage: |
    Company: Clearpane
    Window cleaning, 3 floors. Total $310, due 2 April 2027.
  ExpectedTotal: 310
  ExpectedDueDate: 2027-04-02
  ExpectedServices: [cleaning]
  ExpectedSender: { company: Clearpane, email: null }
- Id: X-03
  UserMessage: |
    Company: Oakfield Heating
    Boiler repair. The total of $1,240.00 was paid on site. Write to office@oakfield.example
  ExpectedTotal: 1240
  ExpectedDueDate: null
  ExpectedServices: [repair]
  ExpectedSender: { company: Oakfield Heating, email: office@oakfield.example }
- Id: X-04
  UserMessage: |
    Company: Swiftcrate
    We brought 6 pallets to your depot by courier. Total: $455. Please pay by May 9, 2027.
  ExpectedTotal: 455
  ExpectedDueDate: 2027-05-09
  ExpectedServices: [delivery]
  ExpectedSender: { company: Swiftcrate, email: null }
- Id: X-05
  UserMessage: |
    Company: Tapwell
    Fixed a leaking pipe in the kitchen. Total $96, due 2027-02-28. billing@tapwell.example
  ExpectedTotal: 96
  ExpectedDueDate: 2027-02-28
  ExpectedServices: [repair]
  ExpectedSender: { company: Tapwell, email: billing@tapwell.example }
- Id: X-06
  UserMessage: |
    Company: Inkhollow
    40 posters in A2. Total: $132.80, due 20 June 2027.
  ExpectedTotal: 132.80
  ExpectedDueDate: 2027-06-20
  ExpectedServices: [printing]
  ExpectedSender: { company: Inkhollow, email: null }
- Id: X-07
  UserMessage: |
    Company: Birchway Press
    Printing of 50 catalogues ($400) and their delivery ($25). Total: $425, due 2027-07-01.
  ExpectedTotal: 425
  ExpectedDueDate: 2027-07-01
  # In any order. One of the two earns part of the credit.
  ExpectedServices: [printing, delivery]
  ExpectedSender: { company: Birchway Press, email: null }
- Id: X-08
  UserMessage: |
    Hello from Fernlea Rugs Ltd! Your carpets are washed. That comes to $180, less the $30 deposit.
    Could you settle the rest by 12 August 2027? Reply to hello@fernlea.example
  ExpectedTotal: 150
  ExpectedDueDate: 2027-08-12
  ExpectedServices: [cleaning]
  ExpectedSender:
    company: { AnyOf: [Fernlea Rugs Ltd, Fernlea Rugs] }
    email: hello@fernlea.example
  Tags: [prose]
- Id: X-09
  UserMessage: |
    Company: Liftmend
    Issued 2027-09-01. Lift repair, 2 hours. Total: $260. Payment is due on 2027-09-30.
  ExpectedTotal: 260
  ExpectedDueDate: 2027-09-30
  ExpectedServices: [repair]
  ExpectedSender: { company: Liftmend, email: null }
- Id: X-10
  UserMessage: |
    Swiftcrate here. Three parcels went out for you on Monday at $12 each. No rush with the money.
  ExpectedTotal: 36
  ExpectedDueDate: null
  ExpectedServices: [delivery]
  ExpectedSender: { company: Swiftcrate, email: null }
  Tags: [prose]
- Id: X-11
  UserMessage: |
    Company: Clearpane
    Gutter cleaning and repair. Subtotal $200, tax $40, total $240. Due 2027-10-15.
  ExpectedTotal: 240
  ExpectedDueDate: 2027-10-15
  ExpectedServices: [cleaning, repair]
  ExpectedSender: { company: Clearpane, email: null }
- Id: X-12
  UserMessage: |
    A reminder from Inkhollow (pay@inkhollow.example): $58 for your business cards is still open.
    We had asked for it by 1 November 2027, and have moved that to 15 November 2027.
  ExpectedTotal: 58
  ExpectedDueDate: 2027-11-15
  ExpectedServices: [printing]
  ExpectedSender: { company: Inkhollow, email: pay@inkhollow.example }
  Tags: [prose]
