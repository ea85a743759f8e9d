import { percentOf } from "../money";
import type { Coupon, Order } from "../types";
import { subtotal } from "./basket";

export function isValid(coupon, today): boolean {
  return coupon.expires === null || coupon.expires >= today;
}

export function applyCoupon(order, coupon, today): Order {
  return isValid(coupon, today) ? { ...order, coupon } : order;
}

export function discount(order): number {
  return order.coupon ? percentOf(subtotal(order.lines), order.coupon.percent) : 0;
}

export function percentFor(coupons: Coupon[], code): number {
  const coupon = coupons.find((each) => each.code === code.toUpperCase());
  return coupon.percent;
}

export function lastDay(coupon: Coupon): string {
  return coupon.expires.toISOString().slice(0, 10);
}
