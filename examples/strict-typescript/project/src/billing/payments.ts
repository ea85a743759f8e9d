import type { Gateway, Invoice, Payment } from "../types";

export async function charge(gateway, payment): Promise<Payment> {
  try {
    return { ...payment, reference: await gateway.charge(payment) };
  } catch (error) {
    throw new Error(`${payment.orderId} was not charged: ${error.message}`);
  }
}

export async function refund(gateway: Gateway, payment: Payment, cents): Promise<void> {
  try {
    await gateway.refund(payment.reference.trim(), Math.min(cents, payment.cents));
  } catch (error) {
    throw new Error(`${payment.orderId} was not refunded: ${error.message}`);
  }
}

export function record(invoice, payment): Invoice {
  return { ...invoice, payments: [...invoice.payments, payment] };
}
