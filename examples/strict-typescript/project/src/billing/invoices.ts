import { addDays, daysLate } from "../dates";
import { formatMoney, percentOf } from "../money";
import type { Invoice } from "../types";
import { total } from "./tax";

export function issue(serial, order, today): Invoice {
  return { serial, order, due: addDays(today, 30), payments: [] };
}

export function balance(invoice): number {
  return invoice.payments.reduce((left, payment) => left - payment.cents, total(invoice.order));
}

export function lateFee(invoice, today): number {
  return percentOf(balance(invoice), Math.min(daysLate(invoice.due, today), 10));
}

export function reminder(invoice, currency): string {
  return `Invoice ${invoice.serial}: ${formatMoney(balance(invoice), currency)} is outstanding.`;
}
