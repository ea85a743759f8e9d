import { percentOf } from "../money";
import { subtotal } from "../orders/basket";
import { discount } from "../orders/coupons";
import type { Customer } from "../types";

const VAT = new Map([["DE", 19], ["FR", 20], ["NL", 21]]);

export function vatOn(cents, country): number {
  return percentOf(cents, VAT.get(country) ?? 0);
}

export function taxCountry(customer: Customer): string {
  return customer.address.country;
}

export function isReverseCharged(customer, country): boolean {
  return customer.vatNumber !== undefined && taxCountry(customer) !== country;
}

export function total(order): number {
  const net = subtotal(order.lines) - discount(order);
  return net + vatOn(net, taxCountry(order.customer));
}
