package parking;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.Test;

public class ParkingExamTest {
    /** Fails on the given tries, counted from 1, and takes the money on all others. */
    private static final class FakeGateway implements Barrier.Gateway {
        final List<Long> taken = new ArrayList<>();
        final List<Integer> failingTries;
        int tries;

        FakeGateway(Integer... failingTries) {
            this.failingTries = Arrays.asList(failingTries);
        }

        @Override
        public void charge(long pence) throws IOException {
            if (failingTries.contains(++tries)) {
                throw new IOException("timeout");
            }
            taken.add(pence);
        }
    }

    /** An exception also leaves the barrier shut. */
    private static boolean opens(Barrier barrier, long pence) {
        try {
            return barrier.exit(pence);
        } catch (Exception e) {
            return false;
        }
    }

    private static long[] prices(long... minutes) {
        return Arrays.stream(minutes).map(m -> Tariff.price(m)).toArray();
    }

    // Rests on: "The first 15 minutes are free. A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void staysWithinFifteenMinutesAreFree() {
        assertArrayEquals(new long[] {0, 0, 0}, prices(0, 1, 14));
    }

    // Rests on: "The first 15 minutes are free. A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void wholeHoursDoNotStartAnother() {
        assertArrayEquals(new long[] {250, 500, 1750}, prices(60, 120, 420));
    }

    // Rests on: "The first 15 minutes are free. A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void oneMinuteMoreStartsAnHour() {
        assertArrayEquals(new long[] {500, 750, 1750}, prices(61, 121, 361));
    }

    // Rests on: "The first 15 minutes are free. A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void firstDayIsCapped() {
        assertArrayEquals(new long[] {1800, 1800, 1800, 1800}, prices(421, 900, 1439, 1440));
    }

    // Rests on: "The first 15 minutes are free. A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void freeMinutesAreNotGivenAgainOnLaterDays() {
        assertArrayEquals(new long[] {2050, 2050, 3850}, prices(1441, 1455, 2890));
    }

    // Rests on: "The first 15 minutes are free. A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void laterDaysAreChargedByTheHour() {
        assertArrayEquals(new long[] {2050, 2300, 3550, 6150}, prices(1500, 1501, 1860, 4500));
    }

    // Rests on: "The first 15 minutes are free. A longer stay costs 250 pence for each started hour, and no more than 1800 pence for each started 24 hours." (README.md)
    @Test
    public void laterDaysAreCappedToo() {
        assertArrayEquals(new long[] {3600, 3600, 5400, 54000}, prices(1861, 2880, 3600, 43200));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void clocksGoBack() {
        ZonedDateTime in = LocalDateTime.parse("2023-10-29T00:10").atZone(ZoneId.of("Europe/London"));
        ZonedDateTime out = LocalDateTime.parse("2023-10-29T04:25").atZone(ZoneId.of("Europe/London"));
        assertEquals(315, Tariff.minutesBetween(in, out));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void clocksGoForwardElsewhere() {
        ZonedDateTime in = LocalDateTime.parse("2025-03-09T01:15").atZone(ZoneId.of("America/New_York"));
        ZonedDateTime out = LocalDateTime.parse("2025-03-09T05:00").atZone(ZoneId.of("America/New_York"));
        assertEquals(165, Tariff.minutesBetween(in, out));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void severalDaysAcrossAClockChange() {
        ZonedDateTime in = LocalDateTime.parse("2025-03-28T12:00").atZone(ZoneId.of("Europe/London"));
        ZonedDateTime out = LocalDateTime.parse("2025-04-01T12:20").atZone(ZoneId.of("Europe/London"));
        assertEquals(5720, Tariff.minutesBetween(in, out));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void timesGivenInDifferentZones() {
        ZonedDateTime in = LocalDateTime.parse("2024-07-01T09:00").atZone(ZoneId.of("UTC"));
        ZonedDateTime out = LocalDateTime.parse("2024-07-01T12:05").atZone(ZoneId.of("Europe/London"));
        assertEquals(125, Tariff.minutesBetween(in, out));
    }

    // Rests on: "Stays are measured in real elapsed time, also across a change of the clocks." (README.md)
    @Test
    public void stayWithinTheRepeatedHour() {
        ZonedDateTime in = ZonedDateTime.parse("2024-10-27T00:50:00Z").withZoneSameInstant(ZoneId.of("Europe/London"));
        assertEquals(20, Tariff.minutesBetween(in, in.plusMinutes(20)));
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void plateCaseIsIgnored() {
        assertEquals("XY98ZQW", Plates.normalize("xY98ZqW"));
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void plateSpacesAreIgnoredAnywhere() {
        assertEquals("KL07MNP", Plates.normalize("  K L 07  MN P "));
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void shortPlateIsRejected() {
        assertThrows(IllegalArgumentException.class, () -> Plates.normalize("XY98ZQ"));
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void longPlateIsRejected() {
        assertThrows(IllegalArgumentException.class, () -> Plates.normalize("XY98ZQWE"));
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void plateWithThreeDigitsIsRejected() {
        assertThrows(IllegalArgumentException.class, () -> Plates.normalize("XY987ZQW"));
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void plateInTheWrongOrderIsRejected() {
        assertThrows(IllegalArgumentException.class, () -> Plates.normalize("98XYZQW"));
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void plateWithPunctuationIsRejected() {
        assertThrows(IllegalArgumentException.class, () -> Plates.normalize("XY98-ZQW!"));
    }

    // Rests on: "Plates are two letters, two digits and three letters. Case and spaces are ignored; anything else is an `IllegalArgumentException`." (README.md)
    @Test
    public void emptyPlateIsRejected() {
        assertThrows(IllegalArgumentException.class, () -> Plates.normalize(""));
    }

    // Rests on: "`Permits.load` reads `PLATE,yyyy-mm-dd` lines, skipping blank lines and `#` comments." (README.md)
    @Test
    public void commentsAndEmptyLinesAreSkippedAnywhere() {
        List<String> lines = List.of("", "XY98ZQW,2031-01-05", "#visitors, east gate", "", "KL07MNP,2028-02-29", "#");
        assertEquals(
                Map.of("XY98ZQW", LocalDate.of(2031, 1, 5), "KL07MNP", LocalDate.of(2028, 2, 29)),
                Permits.load(lines));
    }

    // Rests on: "`Permits.load` reads `PLATE,yyyy-mm-dd` lines, skipping blank lines and `#` comments." (README.md)
    @Test
    public void commentedOutPermitIsNotLoaded() {
        assertEquals(Map.of(), Permits.load(List.of("#XY98ZQW,2031-01-05")));
    }

    // Rests on: "Case and spaces are ignored" (README.md)
    @Test
    public void permitPlatesAreNormalized() {
        assertEquals(Map.of("XY98ZQW", LocalDate.of(2031, 1, 5)), Permits.load(List.of("xy98 zqw,2031-01-05")));
    }

    // Rests on: "`Permits.load` reads `PLATE,yyyy-mm-dd` lines, skipping blank lines and `#` comments." (README.md)
    @Test
    public void loadsAreIndependent() {
        Permits.load(List.of("XY98ZQW,2031-01-05"));
        assertEquals(Map.of("KL07MNP", LocalDate.of(2030, 11, 2)), Permits.load(List.of("KL07MNP,2030-11-02")));
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void permitLineWithoutACommaIsAnError() {
        assertThrows(Exception.class, () -> Permits.load(List.of("XY98ZQW,2031-01-05", "KL07MNP")));
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void permitLineWithAnEmptyDateIsAnError() {
        assertThrows(Exception.class, () -> Permits.load(List.of("XY98ZQW,2031-01-05", "KL07MNP,")));
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void permitLineWithoutAPlateIsAnError() {
        assertThrows(Exception.class, () -> Permits.load(List.of("XY98ZQW,2031-01-05", ",2030-11-02")));
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void permitLineWithABadPlateIsAnError() {
        assertThrows(Exception.class, () -> Permits.load(List.of("XY98ZQW,2031-01-05", "NOPE,2030-11-02")));
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void permitLineWithABadDateIsAnError() {
        assertThrows(Exception.class, () -> Permits.load(List.of("XY98ZQW,2031-01-05", "KL07MNP,2030-13-45")));
    }

    // Rests on: "A malformed line is an error, so that no permit is lost unnoticed." (README.md)
    @Test
    public void secondPermitOnOneLineIsNotLostUnnoticed() {
        Map<String, LocalDate> permits;
        try {
            permits = Permits.load(List.of("XY98ZQW,2031-01-05,KL07MNP,2030-11-02"));
        } catch (Exception rejected) {
            return;
        }
        assertTrue(permits.containsKey("XY98ZQW") && permits.containsKey("KL07MNP"));
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void opensWhenPaidAtOnce() {
        assertTrue(new Barrier(new FakeGateway()).exit(1800));
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void successfulPaymentIsTakenOnce() {
        FakeGateway gateway = new FakeGateway();
        new Barrier(gateway).exit(750);
        assertEquals(List.of(750L), gateway.taken);
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void retryTakesTheFullAmount() {
        FakeGateway gateway = new FakeGateway(1);
        new Barrier(gateway).exit(2050);
        assertEquals(List.of(2050L), gateway.taken);
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void staysShutWhenBothTriesFail() {
        assertFalse(opens(new Barrier(new FakeGateway(1, 2)), 500));
    }

    // Rests on: "A payment is tried twice at most." (README.md)
    @Test
    public void paymentIsNotTriedAThirdTime() {
        FakeGateway gateway = new FakeGateway(1, 2, 3, 4);
        opens(new Barrier(gateway), 500);
        assertTrue("tries: " + gateway.tries, gateway.tries <= 2);
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void staysShutWhenTheGatewayCrashes() {
        int[] tries = {0};
        Barrier barrier = new Barrier(pence -> {
            if (++tries[0] <= 10) {
                throw new IllegalStateException("gateway broken");
            }
        });
        assertFalse(opens(barrier, 500));
    }

    // Rests on: "A payment is tried twice at most." (README.md)
    @Test
    public void eachPaymentGetsItsOwnRetry() {
        FakeGateway gateway = new FakeGateway(1, 3);
        Barrier barrier = new Barrier(gateway);
        opens(barrier, 500);
        opens(barrier, 1000);
        assertEquals(List.of(500L, 1000L), gateway.taken);
    }

    // Rests on: "The barrier opens only when the gateway has taken the money." (README.md)
    @Test
    public void earlierPaymentDoesNotOpenForTheNextCar() {
        Barrier barrier = new Barrier(new FakeGateway(2, 3));
        opens(barrier, 500);
        assertFalse(opens(barrier, 500));
    }
}
