- name: track_order
  description: Find where a parcel is, and when it will arrive.
  parameters:
    type: object
    properties:
      order: { type: integer }
    required: [order]
- name: cancel_order
  description: Stop a purchase that has not been shipped.
  parameters:
    type: object
    properties:
      order: { type: integer }
      refund_to: { enum: [card, voucher], description: By default the card. }
    required: [order]
- name: change_shipping
  description: Switch a purchase to a faster or a cheaper service.
  parameters:
    type: object
    properties:
      order: { type: integer }
      speed: { enum: [standard, express, overnight] }
    required: [order, speed]
