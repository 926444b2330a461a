# Invented requests to a shop, with model-labelled expectations.
- Id: C-01
  UserMessage: Can you track order 4182 for me?
  ExpectedToolCalls: [{ name: track_order, arguments: { order: 4182 } }]
- Id: C-02
  UserMessage: When will my parcel arrive? The number is 7730.
  ExpectedToolCalls: [{ name: track_order, arguments: { order: 7730 } }]
- Id: C-03
  UserMessage: Please cancel order 5521.
  ExpectedToolCalls:
    - name: cancel_order
      # The model may state the default, or leave it out.
      arguments: { order: 5521, refund_to: { AnyOf: [card], Optional: true } }
- Id: C-04
  UserMessage: Cancel 9014, and give me the money as a voucher.
  ExpectedToolCalls: [{ name: cancel_order, arguments: { order: 9014, refund_to: voucher } }]
- Id: C-05
  UserMessage: Change the shipping of 3307 to express.
  ExpectedToolCalls: [{ name: change_shipping, arguments: { order: 3307, speed: express } }]
- Id: C-06
  UserMessage: Standard shipping is enough for 2268 after all.
  ExpectedToolCalls: [{ name: change_shipping, arguments: { order: 2268, speed: standard } }]
- Id: C-07
  UserMessage: Order 6645 is a present, so send it quicker than usual.
  ExpectedToolCalls:
    - name: change_shipping
      arguments: { order: 6645, speed: { AnyOf: [express, overnight] } }
- Id: C-08
  UserMessage: Track orders 1150 and 1151.
  # In any order.
  ExpectedToolCalls:
    - { name: track_order, arguments: { order: 1150 } }
    - { name: track_order, arguments: { order: 1151 } }
  Tags: [parallel]
- Id: C-09
  History:
    - { role: user, content: I have a question about order 8402. }
    - { role: assistant, content: What would you like to know? }
  UserMessage: Where is it right now?
  ExpectedToolCalls: [{ name: track_order, arguments: { order: 8402 } }]
- Id: C-10
  UserMessage: Thanks, you were a great help!
  ExpectedToolCalls: []
  Tags: [no call]
- Id: C-11
  UserMessage: Do you sell gift wrap?
  ExpectedToolCalls: []
  Tags: [no call]
- Id: C-12
  UserMessage: I want to cancel an order, but I have lost its number.
  ExpectedToolCalls: []
  Tags: [no call]
