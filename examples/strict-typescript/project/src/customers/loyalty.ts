import type { Coupon, Customer } from "../types";
import { addDays } from "../dates";

export function earn(customer, cents): Customer {
  return { ...customer, points: customer.points + Math.floor(cents / 100) };
}

export function tier(points): string {
  return points >= 5000 ? "gold" : points >= 1000 ? "silver" : "bronze";
}

export function redeem(customer, points): Customer {
  if (points > customer.points) {
    throw new RangeError(`${customer.name} has only ${customer.points} points`);
  }
  return { ...customer, points: customer.points - points };
}

export function reward(customer, today): Coupon {
  const percent = tier(customer.points) === "gold" ? 15 : 5;
  return { code: `THANKS-${customer.customerId}`, percent, expires: addDays(today, 30) };
}
