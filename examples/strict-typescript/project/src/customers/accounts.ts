import type { Customer } from "../types";

export function register(customerId, name, email): Customer {
  return { customerId, name: name.trim(), email, points: 0 };
}

export function emailDomain(customer: Customer): string {
  return customer.email.split("@")[1];
}

export function moveTo(customer, address): Customer {
  return { ...customer, address };
}

export function nameOf(customers: Customer[], customerId): string {
  const customer = customers.find((each) => each.customerId === customerId);
  return customer.name;
}

export function vatCountry(customer: Customer): string {
  return customer.vatNumber.slice(0, 2);
}
