import { total } from "../billing/tax";
import { monthOf } from "../dates";
import { formatMoney } from "../money";
import type { Order } from "../types";

export function withStatus(orders: Order[], status): Order[] {
  return orders.filter((order) => order.status === status);
}

export function revenueByMonth(orders: Order[]): Map<string, number> {
  const months = new Map<string, number>();
  for (const order of orders) {
    months.set(monthOf(order.placed), (months.get(monthOf(order.placed)) ?? 0) + total(order));
  }
  return months;
}

export function bestCustomer(orders: Order[]): string {
  const largest = [...orders].sort((a, b) => total(a) - total(b)).pop();
  return largest.customer.name;
}

export function csvRow(order, currency): string {
  return [order.orderId, order.status, formatMoney(total(order), currency)].join(",");
}
