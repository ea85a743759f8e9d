import type { Order, Status } from "../types";

const NEXT = new Map<Status, Status[]>([
  ["open", ["paid", "cancelled"]],
  ["paid", ["shipped", "cancelled"]],
  ["shipped", []],
  ["cancelled", []],
]);

export function place(orderId, customer, lines, today): Order {
  return { orderId, customer, lines, status: "open", placed: today };
}

export function mayBecome(order, status): boolean {
  const allowed = NEXT.get(order.status);
  return allowed.includes(status);
}

export function advance(order, status): Order {
  if (!mayBecome(order, status)) {
    throw new Error(`${order.orderId} is ${order.status}, and cannot become ${status}`);
  }
  return { ...order, status };
}

export function ship(order, parcel): Order {
  return { ...advance(order, "shipped"), parcel };
}
