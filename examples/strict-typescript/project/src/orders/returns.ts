import { daysLate } from "../dates";
import { percentOf } from "../money";
import type { Parcel } from "../types";
import { lineTotal } from "./basket";

export function mayReturn(parcel: Parcel, today, days): boolean {
  const shipped = parcel.sent.getTime();
  return daysLate(new Date(shipped), today) <= days;
}

export function refundFor(order, line): number {
  return lineTotal(line) - percentOf(lineTotal(line), order.coupon?.percent ?? 0);
}

export function returnCode(orderId, sku): string {
  return `R-${orderId}-${sku}`;
}
