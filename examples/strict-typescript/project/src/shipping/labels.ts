import { addDays } from "../dates";
import type { Address, Order, Parcel } from "../types";

export function label(name, address): string {
  return [name, address.street, address.city, address.country].join("\n");
}

export function district(address: Address): string {
  return address.postcode.slice(0, 2);
}

export function carrierOf(order: Order): string {
  return order.parcel.carrier;
}

export function trackingPath(parcel: Parcel): string {
  return `/track/${parcel.carrier}/${parcel.tracking.toUpperCase()}`;
}

export function expected(sent, days): Date {
  return addDays(sent, days + 1);
}
